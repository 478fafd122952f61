#!/usr/bin/env bash
# Runs the example Jobs with no cluster and no registry, in about two minutes, and as long again to build the image:
#
#   test-job.sh [RUNNER_IMAGE]
#
# A real etcd, API server and Job controller run on loopback, in a namespace that enforces the restricted Pod Security
# Standard. This script takes the kubelet's place: it runs each pod as a Docker container, with the pod's own
# arguments, variables and restrictions, and reports the exit code. Without an argument it builds the runner image.
#
# It needs Linux, Docker, jq and openssl, and on PATH the programs from:
#   micromamba create -p DIR -c conda-forge etcd kubernetes-server kubernetes-client
set -euo pipefail
cd "$(dirname "$0")"
for program in docker jq openssl etcd kube-apiserver kube-controller-manager kubectl; do
	command -v "$program" >/dev/null || { echo "$program is not on PATH; see the top of $0" >&2; exit 1; }
done

scratch=$(mktemp -d)
name=kraftchaos-test-job-$$
servers=()
clean_up() {
	set +e
	for server in "${servers[@]}"; do kill -KILL "$server" && wait "$server"; done
	docker rm --force "$name"
	docker volume rm "$name-results" "$name-tmp"
	docker rmi "$name" "$name-runner"
	rm -rf "$scratch"
} >/dev/null 2>&1
trap clean_up EXIT
trap 'exit 130' INT TERM

fail() { echo "FAIL: $*" >&2; exit 1; }
expect() { [ "$2" = "$3" ] || fail "$1: got '$2', want '$3'"; echo "ok: $1: $3"; }
kube() { kubectl --kubeconfig "$scratch/kubeconfig" --cache-dir "$scratch/kube" "$@"; }
await() {
	local deadline=$((SECONDS + 120))
	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || { tail -n 5 "$scratch"/*.log; fail "timed out on: $*"; }
		sleep 0.5
	done
}

start_control_plane() {
	local port=$((20000 + RANDOM % 10000)) token
	token=$(openssl rand -hex 16)
	echo "$token,admin,admin,system:masters" >"$scratch/tokens"
	openssl genrsa -out "$scratch/accounts.key" 2048 2>/dev/null
	etcd --data-dir "$scratch/etcd" --unsafe-no-fsync --listen-peer-urls "http://127.0.0.1:$((port + 2))" \
		--listen-client-urls "http://127.0.0.1:$((port + 1))" --advertise-client-urls "http://127.0.0.1:$((port + 1))" >"$scratch/etcd.log" 2>&1 &
	servers+=($!)
	kube-apiserver --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" --endpoint-reconciler-type none \
		--etcd-servers "http://127.0.0.1:$((port + 1))" --cert-dir "$scratch" --token-auth-file "$scratch/tokens" --authorization-mode RBAC \
		--service-cluster-ip-range 10.0.0.0/24 --service-account-issuer test --service-account-key-file "$scratch/accounts.key" \
		--service-account-signing-key-file "$scratch/accounts.key" >"$scratch/apiserver.log" 2>&1 &
	servers+=($!)
	{
		kube config set-cluster test --server "https://127.0.0.1:$port" --certificate-authority "$scratch/apiserver.crt"
		kube config set-credentials admin --token "$token"
		kube config set-context test --cluster test --user admin --namespace chaos
		kube config use-context test
	} >/dev/null
	await kube get --raw /readyz
	kube-controller-manager --kubeconfig "$scratch/kubeconfig" --secure-port 0 --leader-elect=false \
		--controllers job-controller,serviceaccount-controller >"$scratch/controller.log" 2>&1 &
	servers+=($!)
	kube create namespace chaos
	kube label namespace chaos pod-security.kubernetes.io/enforce=restricted pod-security.kubernetes.io/warn=restricted
	await kube get serviceaccount default
}

# docker_flags prints the arguments of docker run for a pod, each followed by a NUL.
docker_flags() {
	jq --join-output --arg name "$name" '
		. as $pod | .spec.securityContext as $user | .spec.containers[0] as $c
		| ($c.env // [] | map({key: .name, value: (.value // (.valueFrom.fieldRef.fieldPath
			| capture("^metadata[.](?<field>\\w+)(..(?<key>.*)..)?$") as $path
			| $pod.metadata[$path.field] | if $path.key then .[$path.key] else . end))}) | from_entries) as $env
		| "--user=\($user.runAsUser):\($user.runAsGroup)",
			(select(.spec.shareProcessNamespace) | "--init"),
			($c.securityContext | (select(.readOnlyRootFilesystem) | "--read-only"),
				(select(.allowPrivilegeEscalation == false) | "--security-opt=no-new-privileges"), "--cap-drop=\(.capabilities.drop[])"),
			($c.resources.limits.memory // empty | "--memory=\(rtrimstr("i"))"),
			($c.volumeMounts[] | "--volume=\($name)-\(.name):\(.mountPath)"),
			($env | to_entries[] | "--env=\(.key)=\(.value)"),
			$c.image, ($c.args[] | gsub("[$][(](?<variable>\\w+)[)]"; $env[.variable]))
		| ., "\u0000"'
}

# run_pod runs a pod, and reports how it ended. With "ro", its /tmp cannot be written, so its environment fails.
run_pod() {
	local pod=$1 mode=${2:-rw} flags code=0
	mapfile -d '' flags < <(kube get pod "$pod" -o json | docker_flags)
	docker run --rm --network none --name "$name" "${flags[@]/%:\/tmp/:/tmp:$mode}" 2>&1 | tee "$scratch/output" || code=$?
	docker volume rm "$name-tmp" >/dev/null
	end_pod "$pod" "$code"
}

end_pod() {
	echo "pod $1 exited with $2"
	kube patch pod "$1" --subresource status --type merge --patch "$(kube get pod "$1" -o json | jq --argjson code "$2" --argjson conditions "${3:-[]}" '
		{status: {phase: (if $code == 0 then "Succeeded" else "Failed" end), conditions: $conditions, containerStatuses: [.spec.containers[0]
			| {name, image, imageID: "", ready: false, restartCount: 0, state: {terminated: {exitCode: $code}}}]}}')" >/dev/null
}

pending() { kube get pods --selector "$1" --field-selector status.phase=Pending -o json | jq --exit-status --raw-output '.items[0].metadata.name'; }
next_pod() { await pending "$1" && pending "$1"; }
shard_pod() { next_pod "batch.kubernetes.io/job-completion-index=$1"; }
job() { kube get job "$1" -o "jsonpath={$2}"; }
on_results() { docker run --rm --network none --volume "$name-results:/results" "$@"; }

merge() {
	kube delete job merge --ignore-not-found >/dev/null
	sed "s/JOB_UID/$uid/g; s/image: .*/image: $name/" merge.yaml | kube create -f -
	run_pod "$(next_pod "batch.kubernetes.io/controller-uid=$(job merge .metadata.uid)")" | tee "$scratch/merged"
	grep -q "exited with $1\$" "$scratch/merged" || fail "merge did not exit with $1"
}
merge_said() { grep -q -- "$1" "$scratch/merged" || fail "merge did not say: $1"; echo "ok: merge said: $1"; }

runner=${1:-$name-runner}
[ $# -gt 0 ] || ../../docker/runner/build-offline.sh "$runner"
# The producer duplicates a record if a reply is lost. The separate controller needs entries that the image's cache lacks.
cat >"$scratch/orders.yaml" <<-'SCENARIO'
	version: 1
	cluster: {brokers: 1, controllers: 1}
	topics: [{name: orders}]
	workload: [{produce: {topic: orders, idempotence: false}}]
	checks: [no-loss, no-duplicates]
SCENARIO
mkdir "$scratch/image"
cp Dockerfile "$scratch/orders.yaml" "$scratch/image"
docker build --quiet --build-arg "RUNNER=$runner" --tag "$name" "$scratch/image"
on_results --user 0 --entrypoint chown "$name" 10001:10001 /results # What fsGroup does.

start_control_plane
echo "== the examples, unchanged"
kube create --dry-run=server --validate=strict --warnings-as-errors -f results.yaml -f explore.yaml -f merge.yaml

echo "== three shards of one round each"
# Seeds 4 and 5 drop replies to Produce, and seed 6 drops requests.
kube create -f results.yaml
kube create --dry-run=client -f explore.yaml -o json | jq --arg image "$name" '
	.spec.completions = 3 | .spec.template.spec.containers[0] |= (.image = $image
		| .args += ["--shards=3", "--seed=4", "--rounds=1", "--faults=drop", "--per-round=1"])' | kube create -f -
uid=$(job explore .metadata.uid)

run_pod "$(shard_pod 2)" ro
expect "a failed environment" "$(grep -c '^.*environment: ' "$scratch/output")" 1
end_pod "$(shard_pod 0)" 130 '[{"type": "DisruptionTarget", "status": "True"}]'
run_pod "$(shard_pod 2)"
merge 3
merge_said "no results from shards 1-2 of 3"
run_pod "$(shard_pod 0)"
run_pod "$(shard_pod 1)"

kube wait job/explore --for 'jsonpath={.status.conditions[0].status}=True' --timeout 2m
expect "completed indexes" "$(job explore .status.completedIndexes)" 2
expect "failed indexes" "$(job explore .status.failedIndexes)" 0,1
expect "index, counted failures and exit code of each pod" "$(kube get pods --selector batch.kubernetes.io/job-name=explore -o json | jq --raw-output '
	[.items[] | .metadata.annotations as $a | "\($a["batch.kubernetes.io/job-completion-index"]):\($a["batch.kubernetes.io/job-index-failure-count"]):\(.status.containerStatuses[0].state.terminated.exitCode)"]
	| sort | join(" ")')" "0:0:1 0:0:130 1:0:1 2:0:4 2:1:0"

merge 1
merge_said "no-duplicates broken: in 2 of 3 rounds"
merge_said "retried shard 3"
# shellcheck disable=SC2016 # The container's shell expands these.
junit=$(on_results --entrypoint sh "$name" -c '{ read -r _ && read -r totals; } <"$0" && echo "$totals"' "/results/$uid/junit.xml")
expect "the JUnit file" "$junit" '<testsuites tests="3" failures="1" errors="0">'
echo passed
