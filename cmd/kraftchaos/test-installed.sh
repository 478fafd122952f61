#!/bin/sh
# Runs the command as a user gets it, outside the checkout: from go install, and from this machine's release archive with no Go.
set -eu
cd "$(dirname "$0")/../.."
checkout=$PWD
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT

GOBIN=$home/installed go install ./cmd/kraftchaos
mkdir "$home/released"
tar -xzf "dist/kraftchaos-$(go env GOOS)-$(go env GOARCH).tar.gz" -C "$home/released"
cd "$home"
scenario=$checkout/chaos/scenario/testdata/retries.yaml

for runtime in local docker; do
	echo "go install, $runtime runtime"
	installed/kraftchaos run --quiet --runtime "$runtime" "$scenario"
done
echo "release binary, docker runtime, no Go"
PATH='' released/kraftchaos run --quiet --runtime docker "$scenario"
