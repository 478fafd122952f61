# Your layer on the runner image: a scenario, and your program with whatever it needs.
ARG RUNNER=kraftchaos-runner
FROM ${RUNNER}
COPY orders.yaml /work/
# COPY producer /usr/local/bin/
