name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: make lint
      - run: make cross-compile

  test:
    name: ${{ matrix.runtime }} runtime
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runtime: [docker, local]
    env:
      KRAFTCHAOS_RUNTIME: ${{ matrix.runtime }}
      KRAFTCHAOS_ARTIFACTS: ${{ github.workspace }}/artifacts
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: "17"
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends kcat
      - run: make test-all RACE=1
      - run: make test-parallel
      - run: make test-downstream
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: evidence-${{ matrix.runtime }}
          path: artifacts
