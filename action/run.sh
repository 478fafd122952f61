#!/usr/bin/env bash
# Runs the command. Each line of an input is one argument.
set -euo pipefail

lines() { sed -e 's/\r$//' -e '/^$/d' <<<"$1"; }

evidence=$(mktemp -d "$RUNNER_TEMP/kraftchaos-evidence.XXXXXX")
case $INPUT_COMMAND in
run) arguments=(run) ;;
explore) arguments=(explore "--results=$evidence") ;;
*)
	echo "::error::the input 'command' must be run, explore or install"
	echo "exit-code=2" >>"$GITHUB_OUTPUT"
	exit 2
	;;
esac
echo "evidence=$evidence" >>"$GITHUB_OUTPUT"

# A pattern that matches nothing is passed on, so that the command reports it.
while IFS= read -r scenario; do
	mapfile -t matches < <(compgen -G "$scenario" | LC_ALL=C sort)
	if [ -e "$scenario" ] || ((${#matches[@]} == 0)); then matches=("$scenario"); fi
	arguments+=("${matches[@]}")
done < <(lines "$INPUT_SCENARIOS")
mapfile -t flags < <(lines "$INPUT_FLAGS")
mapfile -t program < <(lines "$INPUT_PROGRAM")
arguments+=("--junit=$evidence/junit.xml" "${flags[@]}")
if ((${#program[@]} > 0)); then arguments+=(-- "${program[@]}"); fi

code=0
# The docker runtime builds its sidecar with Go at the first run.
KRAFTCHAOS_ARTIFACTS=$evidence GOTOOLCHAIN=auto kraftchaos "${arguments[@]}" || code=$?
echo "exit-code=$code" >>"$GITHUB_OUTPUT"
exit "$code"
