#!/usr/bin/env bash
# Runs the action's shell steps as a GitHub runner would, with one real broker. It takes about a minute once the
# caches are warm. The steps that restore, save and upload need GitHub, where the test workflow runs them.
# shellcheck disable=SC2016 # The text in single quotes must reach the command as it is.
set -euo pipefail
GITHUB_ACTION_PATH=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export GITHUB_ACTION_PATH RUNNER_TEMP="$scratch/runner temp" RUNNER_OS=Linux RUNNER_ARCH=X64
export GITHUB_OUTPUT=$scratch/output GITHUB_PATH=$scratch/path GITHUB_ENV=$scratch/env
export INPUT_COMMAND=run INPUT_SCENARIOS='' INPUT_FLAGS='' INPUT_PROGRAM=''
mkdir "$RUNNER_TEMP" chaos

fail() { cat log; echo "FAIL: $*" >&2; exit 1; }
output() { sed -n "s/^$1=//p" "$GITHUB_OUTPUT"; }
said() { grep -qF -- "$1" log || fail "the step did not say: $1"; }
step() {
	local code=0
	: >"$GITHUB_OUTPUT"
	"$BASH" "$GITHUB_ACTION_PATH/$1.sh" >log 2>&1 </dev/null || code=$?
	[ "$code" = "$2" ] || fail "$1 exited with $code, and not with $2"
	[ "$1" != run ] || [ "$(output exit-code)" = "$2" ] || fail "the output exit-code is not $2"
}

! grep -E '^ *run:' "$GITHUB_ACTION_PATH/action.yml" | grep -vE 'run: bash "\$GITHUB_ACTION_PATH/[a-z-]+\.sh"$' >log ||
	fail "a step does more than call a script, so an input could reach the shell"

step cache-key 0
key=$(output key)
INPUT_FLAGS=--seed=7 step cache-key 0
[ "$(output key)" = "$key" ] || fail "a seed changed the cache's key"
INPUT_FLAGS=--kafka=4.2 step cache-key 0
[ "$(output key)" != "$key" ] || fail "another Kafka has the same key"

SOURCE_HASH=$(output source)
export SOURCE_HASH
PATH='' step install 4
said "add actions/setup-go"
step install 0
PATH='' step install 0 # The cached command needs no Go.
PATH=$(tail -n 1 "$GITHUB_PATH"):$PATH

for text in '$(touch ran)' '`touch ran`*' 'a; touch ran' '" ; touch ran; "'; do
	INPUT_SCENARIOS=$text step run 2
	said "touch ran"
	INPUT_SCENARIOS=baseline INPUT_FLAGS=--kafka=$text step run 2
	INPUT_SCENARIOS=baseline INPUT_PROGRAM=$text step run 2
	INPUT_COMMAND=$text step run 2
	INPUT_COMMAND=$text INPUT_SCENARIOS=$text INPUT_FLAGS=$text step cache-key 0
	[ ! -e ran ] || fail "a shell ran $text"
done

for name in "first one" second; do
	printf '%s\n' "version: 1" "name: $name" "cluster: {brokers: 1}" "topics: [{name: orders}]" \
		"workload: [{produce: {topic: orders}}]" "steps: [{await: {acks: 10}}]" "checks: [no-loss]" >"chaos/$name.yaml"
done
INPUT_SCENARIOS=$'chaos/*.yaml\r\n\nlost-ack\n' INPUT_FLAGS=--dry-run step run 0
said "name: first one"
said "name: second"
said "name: lost-ack"

INPUT_SCENARIOS="chaos/first one.yaml" INPUT_PROGRAM=$'sh\n-c\necho "got $0"; exit 7\n$(touch ran) *' step run 1
said 'got $(touch ran) *'
grep -q '<failure' "$(output evidence)/junit.xml" || fail "the JUnit file shows no failure"
[ -n "$(find "$(output evidence)" -name report.html)" ] || fail "the evidence has no report"

INPUT_COMMAND=explore INPUT_SCENARIOS=chaos/second.yaml INPUT_FLAGS=$'--seed=1\n--rounds=1\n--per-round=1\n--faults=drop' step run 0
kraftchaos merge "$(output evidence)"
echo passed
