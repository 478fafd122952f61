# The runner image: a JRE, Kafka's jars, a warm cache and the command. See docs/kubernetes.md.
#
#   CGO_ENABLED=0 GOOS=linux go build -o docker/runner/ ./cmd/kraftchaos
#   docker build --tag kraftchaos-runner docker/runner
#
# BASE needs Java 17 or newer, sh and the core utilities. Only /opt/kafka/libs is taken from KAFKA.
ARG BASE=eclipse-temurin:21-jre
ARG KAFKA=apache/kafka:4.4.0

FROM ${KAFKA} AS kafka

FROM ${BASE}
USER 0
COPY --from=kafka /opt/kafka/libs /opt/kafka/libs
COPY kraftchaos /usr/local/bin/kraftchaos
COPY entrypoint.sh /opt/kraftchaos/
RUN mkdir -p /opt/kraftchaos/cache /work && chown 10001:10001 /opt/kraftchaos/cache /work

ENV KRAFTCHAOS_RUNTIME=local \
    KRAFTCHAOS_KAFKA_HOME=/opt/kafka \
    KRAFTCHAOS_CACHE=/opt/kraftchaos/cache \
    KRAFTCHAOS_ARTIFACTS=/tmp/artifacts \
    HOME=/tmp
# Kubernetes can verify runAsNonRoot only for a numeric user.
USER 10001:10001
WORKDIR /work
RUN kraftchaos prepare

ENTRYPOINT ["/bin/sh", "/opt/kraftchaos/entrypoint.sh"]
CMD ["--help"]
