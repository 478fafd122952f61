#!/usr/bin/env bash
# Usage: with-engine.sh podman|dockerd COMMAND...
#
# Starts that program as a second engine, runs the command against it, and fails if anything is left behind.
# The engine has its own network, processes, /run and folders, so the machine's engine and firewall stay as they are.
# It needs root, and the images of make images.
set -euo pipefail

if [ -z "${ENGINE_DIR:-}" ]; then
	program=$(command -v "$1") || { echo "found no $1; install it, or give its path" >&2; exit 1; }
	images=$(docker images --format '{{.Repository}}:{{.Tag}}' kraftchaos-kafka)
	[ -n "$images" ] || { echo "found no Kafka image; run make images" >&2; exit 1; }
	ENGINE_DIR=$(mktemp -d)
	trap 'rm -rf "$ENGINE_DIR"' EXIT
	docker save --output "$ENGINE_DIR/images.tar" $images
	# The engine's own helpers, such as containerd or conmon, are next to it or in a bin folder beside its sbin.
	ENGINE_DIR=$ENGINE_DIR PATH=${program%/*}:${program%/*/*}/bin:$PATH unshare --net --mount --pid --mount-proc --kill-child "$0" "$program" "${@:2}"
	exit
fi

program=$1
shift
ip link set lo up
mount -t tmpfs tmpfs /run

start_podman() {
	cat >"$ENGINE_DIR/containers.conf" <<-CONF
		[containers]
		default_ulimits = []
		[engine]
		runtime = "runc"
		cgroup_manager = "cgroupfs"
		events_logger = "file"
		lock_type = "file"
		helper_binaries_dir = ["${program%/*/*}/lib/podman", "${program%/*/*}/libexec/podman", "/usr/lib/podman", "/usr/libexec/podman"]
		[network]
		network_backend = "netavark"
		network_config_dir = "$ENGINE_DIR/networks"
	CONF
	printf '[storage]\ndriver = "overlay"\ngraphroot = "%s/data"\nrunroot = "/run/containers"\n' "$ENGINE_DIR" >"$ENGINE_DIR/storage.conf"
	export CONTAINERS_CONF=$ENGINE_DIR/containers.conf CONTAINERS_STORAGE_CONF=$ENGINE_DIR/storage.conf
	# The tests' registries speak plain HTTP, which Docker allows on loopback by itself.
	export KRAFTCHAOS_TEST_REGISTRY=127.0.0.1:5000
	mkdir -p "$ENGINE_DIR/.config/containers"
	printf '[[registry]]\nlocation = "%s"\ninsecure = true\n' "$KRAFTCHAOS_TEST_REGISTRY" >"$ENGINE_DIR/.config/containers/registries.conf"
	# Podman loads no image without a policy, and conda-forge's build installs none.
	local unsigned='[{"type": "insecureAcceptAnything"}]'
	cat >"$ENGINE_DIR/.config/containers/policy.json" <<-POLICY
		{
		  "default": [{"type": "reject"}],
		  "transports": {"docker-archive": {"": $unsigned}, "tarball": {"": $unsigned}, "docker": {"$KRAFTCHAOS_TEST_REGISTRY": $unsigned}}
		}
	POLICY
	export DOCKER_HOST=unix:///run/podman/podman.sock
	mkdir /run/podman
	HOME=$ENGINE_DIR "$program" system service --time 0 "$DOCKER_HOST" &
}

start_docker() {
	echo '{"features": {"containerd-snapshotter": true}}' >"$ENGINE_DIR/daemon.json"
	export DOCKER_HOST=unix:///run/docker.sock
	"$program" --config-file "$ENGINE_DIR/daemon.json" --data-root "$ENGINE_DIR/data" --cgroup-parent /kraftchaos-engine \
		--iptables=false --ip6tables=false --dns 127.0.0.1 &
}

case ${program##*/} in
podman) start_podman ;;
*) start_docker ;;
esac >"$ENGINE_DIR/log" 2>&1
engine=$!
trap 'docker ps --all --quiet | xargs -r docker rm --force >/dev/null || true; kill "$engine"; wait "$engine" || true' EXIT

until docker version >/dev/null 2>&1; do
	if ! kill -0 "$engine" 2>/dev/null || ((SECONDS > 60)); then
		tail -n 30 "$ENGINE_DIR/log"
		echo "$program did not start" >&2
		exit 1
	fi
	sleep 0.5
done
"$program" --version
docker load --quiet --input "$ENGINE_DIR/images.tar"

KRAFTCHAOS_RUNTIME=docker KRAFTCHAOS_IMAGE='kraftchaos-kafka:{version}' "$@"

left=$(docker ps --all --quiet && docker volume ls --quiet && docker network ls --quiet --filter label=kraftchaos.cluster)
[ -z "$left" ] || { echo "containers, volumes or networks were left behind: $left" >&2; exit 1; }
