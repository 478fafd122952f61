#!/usr/bin/env bash
# Builds the command from the action's own source, unless the cache had it, and puts it on PATH for the later steps.
set -euo pipefail
bin=$RUNNER_TEMP/kraftchaos/bin-$SOURCE_HASH

if [ ! -x "$bin/kraftchaos" ]; then
	if ! command -v go >/dev/null; then
		echo "::error::kraftchaos is built with Go, and none is on PATH; add actions/setup-go before this step"
		exit 4
	fi
	# An older Go fetches the toolchain that it needs, so the job's own Go can stay as it is.
	CGO_ENABLED=0 GOTOOLCHAIN=auto GOWORK=off GOFLAGS='' GOOS='' GOARCH='' \
		go -C "$GITHUB_ACTION_PATH/.." build -trimpath -buildvcs=false -o "$bin/" ./cmd/kraftchaos
fi
echo "$bin" >>"$GITHUB_PATH"
echo "KRAFTCHAOS_CACHE=${KRAFTCHAOS_CACHE:-$RUNNER_TEMP/kraftchaos/cache}" >>"$GITHUB_ENV"
