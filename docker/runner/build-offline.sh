#!/usr/bin/env bash
# Builds the runner image on a Linux machine that can reach no image registry: build-offline.sh TAG
# The base is the image from make images, plus this machine's shell and the utilities that the runner uses.
set -euo pipefail
cd "$(dirname "$0")/../.."
tag=${1:?name the image to build}
kafka=kraftchaos-kafka:4.4.0
scratch=$(mktemp -d)
base=kraftchaos-runner-base:$$
trap 'docker rmi --no-prune "$base" >/dev/null 2>&1 || true; rm -rf "$scratch"' EXIT

docker image inspect "$kafka" >/dev/null 2>&1 || go run ./docker/offline-image 4.4.0
mkdir -p "$scratch/base/root/bin" "$scratch/runner"
mkdir -m 1777 "$scratch/base/root/tmp"
for name in sh chown ln mkdir mktemp rm sleep; do
	program=$(type -P "$name")
	cp "$program" "$scratch/base/root/bin/"
	ldd "$program" | grep -o '/[^ ]*' | xargs cp --dereference --parents --target-directory "$scratch/base/root"
done
# Copying into an empty image leaves the Kafka image's volumes behind.
docker build --quiet --force-rm --tag "$base" --file - "$scratch/base" <<-DOCKERFILE
	FROM $kafka AS kafka
	FROM scratch
	COPY --from=kafka /opt/java /opt/java
	COPY --from=kafka /lib /lib
	COPY root /
	ENV PATH=/opt/java/openjdk/bin:/usr/local/bin:/bin
DOCKERFILE

CGO_ENABLED=0 go build -o "$scratch/runner/" ./cmd/kraftchaos
cp docker/runner/{Dockerfile,entrypoint.sh} "$scratch/runner"
docker build --force-rm --network none --build-arg "BASE=$base" --build-arg "KAFKA=$kafka" --tag "$tag" "$scratch/runner"
