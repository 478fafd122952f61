name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # Go takes the binary's version from the tag.
      - uses: actions/setup-go@v7
        with:
          # go.mod names the oldest Go that works. A release needs the fixes in the newest patch.
          go-version: "1.26.x"
          check-latest: true
          cache: false
      - uses: actions/setup-java@v6
        with:
          distribution: temurin
          java-version: "17"
      - run: make test-installed
      - run: make dist
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*.tar.gz dist/checksums.txt
        env:
          GH_TOKEN: ${{ github.token }}
