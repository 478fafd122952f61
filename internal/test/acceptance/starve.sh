#!/bin/sh
# Runs a command with a busy loop on every core.
set -eu
loops=
trap 'kill $loops' EXIT
trap 'exit 130' INT TERM
for _ in $(seq "$(getconf _NPROCESSORS_ONLN)"); do
	# The loop also ends with this script, should that be killed.
	sh -c 'while kill -0 "$0" 2>/dev/null; do :; done' $$ &
	loops="$loops $!"
done
"$@"
