#!/bin/sh
# Follows the recipe in docs/dependencies.md on a module that uses testcontainers-go 0.40: the module compiles, stops
# compiling when it imports kafkatest from this checkout, and compiles again. It starts no Kafka, but downloads and
# compiles two versions of testcontainers-go, which takes a few minutes the first time.
set -eu
module=github.com/kraftchaos/kraftchaos
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
export GOWORK=off
cd "$scratch"

echo "on 0.40"
cp "$checkout/examples/testdata/upgrade/shop.go" .
go mod init example.com/shop
go get github.com/testcontainers/testcontainers-go@v0.40.0 github.com/testcontainers/testcontainers-go/modules/kafka@v0.40.0
go mod tidy
go build -trimpath ./...

echo "with kafkatest"
printf 'package shop\n\nimport _ "%s/harness/kafkatest"\n' "$module" >shop_test.go
go mod edit -replace "$module=$checkout"
go mod tidy
if go build -trimpath ./...; then
	echo "the module still compiles, so the recipe is not needed" >&2
	exit 1
fi

echo "after the recipe"
# shellcheck disable=SC2016 # The backquotes are Markdown's.
sed -n '/^## Upgrading/,$p' "$checkout/docs/dependencies.md" | sed -n '/^```sh/,/^```$/p' | grep -v '^```' >recipe.sh
sh -eu recipe.sh
# These are the edits in the recipe's table.
perl -pi -e 's/nat\.Port\((".*?")\)/$1/; s/(\w+)\.Int\(\)/int($1.Num())/; $_ = "" if m{go-connections/nat}' shop.go
go mod tidy
go test -trimpath ./...
echo passed
