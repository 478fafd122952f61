#!/bin/sh
# Runs kraftchaos. On a read-only root, or as another user, the image's cache cannot take the entries that an unusual
# cluster needs. The command then gets a temporary cache, which links to the warm entries.
# If that fails too, kraftchaos still runs, so that the exit code is its own.
warm=${KRAFTCHAOS_CACHE:-}
if [ -d "$warm" ] && [ ! -w "$warm" ] && writable=$(mktemp -d); then
	for entry in "$warm"/*; do
		if [ -d "$entry" ]; then ln -s "$entry" "$writable/"; fi
	done
	export KRAFTCHAOS_CACHE="$writable"
fi
exec kraftchaos "$@"
