#!/bin/sh
# Runs the examples as a user's own modules: outside this checkout, and then orders with its
# dependencies vendored and no other copy of them in reach. Arguments go to go test, and -short leaves out the battery.
set -eu
module=github.com/kraftchaos/kraftchaos
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
export GOWORK=off KRAFTCHAOS_ARTIFACTS="${KRAFTCHAOS_ARTIFACTS:-$checkout/artifacts}"

case " $* " in
*" -short "*) labels='!battery' ;;
*) labels= ;;
esac

ln -s "$checkout" "$scratch/kraftchaos"
for example in billing orders; do
	cp -R "$checkout/examples/$example" "$scratch/$example"
	go -C "$scratch/$example" mod edit -replace "$module=../kraftchaos"
done

# -trimpath lets the runs, in whatever folder, share the build cache.
echo "billing, on Ginkgo"
go -C "$scratch/billing" test -trimpath -count 1 "$@" . -ginkgo.label-filter "$labels"

echo "orders, on plain testing"
cd "$scratch/orders"
# The vendored run has all the other tests.
[ -n "$labels" ] || go test -trimpath -count 1 -run Conforms "$@" .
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
go test -trimpath -count 1 -p 1 -skip Conforms "$@" ./...
