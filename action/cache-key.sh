#!/usr/bin/env bash
# Outputs the key of the cache, which holds the command and its own cache.
set -euo pipefail
cd "$GITHUB_ACTION_PATH/.."

digest() { sha256sum | cut -c 1-16; }

source=$(find go.mod go.sum chaos cmd docker harness internal -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | digest)
# Of the flags, only these change what is cached. A seed would make a new key for every run.
flags=$(grep -E -e '--(kafka|runtime)=' <<<"$INPUT_FLAGS" || true)
# ImageVersion changes with the hosted runner's Java.
use=$(printf '%s\n' "$INPUT_COMMAND" "$INPUT_SCENARIOS" "$flags" \
	"${KRAFTCHAOS_KAFKA:-}" "${KRAFTCHAOS_RUNTIME:-}" "${KRAFTCHAOS_IMAGE:-}" "${ImageVersion:-}" | digest)
prefix=kraftchaos-$RUNNER_OS-$RUNNER_ARCH-$source-
printf '%s\n' "source=$source" "prefix=$prefix" "key=$prefix$use" >>"$GITHUB_OUTPUT"
