#!/bin/sh
# Runs the suites with a busy loop on every core. A spec may then time out or be inconclusive, but none may call a promise broken.
set -eu
cd "$(dirname "$0")/../../.."
output=$(mktemp)
trap 'rm -f "$output"' EXIT
trap 'exit 130' INT TERM
go test -run '^$' ./suites/... >/dev/null # Compile while there is still a core to do it on.

# Without -v, only a spec that failed prints its verdicts.
internal/test/acceptance/starve.sh go test -p 1 -count 1 -timeout 60m -short ./suites/... -ginkgo.no-color 2>&1 | tee "$output"
grep -Eq '^(ok|FAIL)[[:space:]]+\S+/suites/\S+[[:space:]]+[0-9.]+s' "$output" || { echo "no suite ran" >&2; exit 1; }
if grep -E '[a-z] broken: ' "$output"; then
	echo "a starved machine gave the verdicts above" >&2
	exit 1
fi
