#!/bin/sh
# Builds a release archive into dist/ for each platform that is named, such as linux/amd64.
set -eu
cd "$(dirname "$0")/../.."
export CGO_ENABLED=0

# Every binary carries both sidecars, since an engine's architecture need not be the machine's.
carried=$PWD/internal/runtime/docker/carried
stage=$(mktemp -d)
trap 'rm -rf "$carried"/*.gz "$stage"' EXIT
mkdir -p dist
for architecture in amd64 arm64; do
	GOOS=linux GOARCH=$architecture go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$stage/sidecar" ./docker/sidecar
	gzip -9 -n <"$stage/sidecar" >"$carried/sidecar-$architecture.gz"
done

cp LICENSE "$stage"
for platform in "$@"; do
	system=${platform%/*} architecture=${platform#*/}
	GOOS=$system GOARCH=$architecture go build -tags dist -trimpath -buildvcs=auto -ldflags='-s -w' -o "$stage/kraftchaos" ./cmd/kraftchaos
	tar -czf "dist/kraftchaos-$system-$architecture.tar.gz" -C "$stage" kraftchaos LICENSE
done

cd dist
if command -v sha256sum >/dev/null; then sha256sum -- *.tar.gz; else shasum -a 256 -- *.tar.gz; fi >checksums.txt
cat checksums.txt
