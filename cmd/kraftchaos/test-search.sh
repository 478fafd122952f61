#!/bin/sh
# Shows that explore finds the loss of an acks=1 producer within 5 minutes, and that shrink takes 10 faults down to at most 2.
set -eu
cd "$(dirname "$0")/../.."
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
go build -o "$home" ./cmd/kraftchaos

broken() {
	status=0
	"$home/kraftchaos" "$@" || status=$?
	[ "$status" = 1 ] || { echo "kraftchaos $1 exited with $status, and not with 1 for a broken promise" >&2; exit 1; }
}

broken explore examples/scenarios/acks-one.yaml --for 5m --artifacts "$home/short"
broken explore examples/scenarios/acks-one.yaml --for 10m --per-round 10 --artifacts "$home/long"
for failure in "$home"/long/acks-one/*; do :; done # The last round is the one that broke.
broken shrink "$failure" --output "$home/small.yaml"
cat "$home/small.yaml"
[ "$(grep -c -- '- inject:' "$home/small.yaml")" -le 2 ] || { echo "more than 2 faults are left" >&2; exit 1; }
