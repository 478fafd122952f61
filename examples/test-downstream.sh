#!/bin/sh
# Runs examples/orders as a user's own module: outside this checkout, and then with its
# dependencies vendored and no other copy of them in reach. Arguments go to go test.
set -eu
module=github.com/kraftchaos/kraftchaos
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
export GOWORK=off KRAFTCHAOS_ARTIFACTS="${KRAFTCHAOS_ARTIFACTS:-$checkout/artifacts}"

cp -R "$checkout/examples/orders" "$scratch/orders"
ln -s "$checkout" "$scratch/kraftchaos"
cd "$scratch/orders"
go mod edit -replace "$module=../kraftchaos"

# -trimpath lets both runs, in whatever folder, share the build cache.
echo "as a dependency"
go test -trimpath -count 1 "$@" ./...
if go list -deps -test ./... | grep github.com/onsi/; then
	echo "a test on plain testing must not compile these" >&2
	exit 1
fi

echo "vendored"
go mod vendor
rm "$scratch/kraftchaos"
export GOPROXY=off GOMODCACHE="$scratch/empty"
# The engine may have the sidecar's image already, and then the test would not show that it builds.
CGO_ENABLED=0 GOOS=linux go build -trimpath -o "$scratch/sidecar" "$module/docker/sidecar"
go test -trimpath -count 1 "$@" ./...
