# The targets take these variables, as well as those in docs/clusters.md:
#   RACE=1      use the race detector
#   JOBS        how many packages make test runs at once; the default is 2
#   PACKAGES    what make test and make test-all run
#   ARGS        more flags for go test, such as -v or -run
#   VERSIONS    the Kafka versions for make test-matrix and make images
PACKAGES ?= ./...
JOBS ?= 2
VERSIONS ?= 4.4 4.3 4.2 4.1 4.0 3.9
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
ACTIONLINT ?= go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12

# An example starts a container of its own, and a machine with no registry cannot pull Ryuk for it.
export TESTCONTAINERS_RYUK_DISABLED ?= true

# If make images has built local images, the tests use them and need no registry.
ifeq ($(KRAFTCHAOS_IMAGE)$(KRAFTCHAOS_KAFKA_HOME),)
ifneq ($(shell docker images --quiet kraftchaos-kafka 2>/dev/null),)
export KRAFTCHAOS_IMAGE := kraftchaos-kafka:{version}
endif
endif

race = $(if $(RACE),-race)
# One package at a time, because some slow tests need the machine to themselves. The short ones need about a core.
go_test = go test -p 1 -count 1 -timeout 30m $(race) $(ARGS)
modules = $(dir $(shell find . -name go.mod -not -path '*/testdata/*' -not -path '*/vendor/*'))
tags = defects,clients,soak

.PHONY: help test test-all test-parallel test-matrix test-judge fuzz test-defects clients track-record test-downstream bench lint check-api record-api images

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile

test: ## Run the unit tests and the suites, on Docker if it is available and otherwise on a local JVM
	go build $(race) ./...
	$(go_test) -p $(JOBS) -short $(PACKAGES)

test-all: ## Also run the slow tests: Kafka's long timers, many restarts, an upgrade, a cold cache
	go build $(race) ./...
	$(go_test) $(PACKAGES)

test-parallel: ## Run two suites in two processes, as ginkgo -p does
	go run github.com/onsi/ginkgo/v2/ginkgo --procs 2 $(race) ./suites/kraft ./fixtures/ginkgokit

test-matrix: ## Run all the suites on each Kafka version from 3.9 to 4.4
	@failed=; for version in $(VERSIONS); do \
		echo "Kafka $$version"; \
		KRAFTCHAOS_KAFKA=$$version $(go_test) ./suites/... || failed="$$failed $$version"; \
	done; \
	[ -z "$$failed" ] || { echo "failed on Kafka$$failed"; exit 1; }

test-judge: ## Run each common client mistake, and its corrected version, ten times
	$(go_test) ./suites/judge -timeout 3h -ginkgo.focus 'An ordinary mistake' -runs 10

fuzz: ## Fuzz the tap's framing for a minute; make test has a seeded run
	go test -run '^$$' -fuzz FuzzFraming -fuzztime 1m ./internal/proxy/tap

test-defects: ## Reproduce known defects of Kafka itself; one needs an idle core
	$(go_test) -tags defects ./suites/defects -v -ginkgo.v

clients: ## Run the conformance cases on other client libraries, and rewrite the tables of docs/clients.md; three runs of each take about three and a half hours
	go test -count 1 -timeout 6h -tags clients ./clients -v -run 'Battery|Page' $(ARGS)

track-record: ## Reproduce the real bugs of docs/track-record.md; needs a C compiler, Node.js, Python 3.11, Maven and an idle core
	$(go_test) -tags clients ./clients -v -run Bug -timeout 1h
	KRAFTCHAOS_KAFKA=4.4 $(MAKE) test-defects
	KRAFTCHAOS_KAFKA=4.1 $(MAKE) test-defects

test-downstream: ## Run the examples as a user would: outside this checkout, plain and vendored
	sh examples/test-downstream.sh $(race) $(ARGS)

.PHONY: test-services test-apps test-languages test-compose

test-services: ## Run the Go services of examples/services ten times each, with and without their mistakes
	RUNS=10 sh examples/test-services.sh

test-apps: ## Run Kafka Streams, Kafka Connect and a Python consumer from scenario files; RUNS repeats each
	sh examples/test-apps.sh

test-languages: ## Install, lint and test the fixtures for pytest, JUnit and Jest
	languages/test.sh

test-compose: ## Run the compose stack of the game day against up; COMPOSE replaces "docker compose"
	sh examples/compose/test.sh

.PHONY: test-jre21 test-podman test-dockerd
PODMAN ?= podman
DOCKERD ?= dockerd
engine_tests = $(go_test) -short ./internal/test/acceptance

test-jre21: ## Run the README's test on an image with Java 21, as the official one has; set JDK21 to that JDK's folder
	@grep -qs '^JAVA_VERSION="21' "$(JDK21)/release" || { echo "set JDK21 to the folder of a JDK 21"; exit 1; }
	JAVA_HOME="$(JDK21)" go run ./docker/offline-image -name kraftchaos-kafka-jre21
	KRAFTCHAOS_RUNTIME=docker KRAFTCHAOS_IMAGE='kraftchaos-kafka-jre21:{version}' $(engine_tests) -run '^TestATestInAContainer$$'

test-podman: ## Run the acceptance tests on a Podman of their own; needs root and make images; PODMAN is the program
	go mod download
	internal/test/acceptance/with-engine.sh "$(PODMAN)" $(engine_tests)

test-dockerd: ## The same on a current Docker, with the containerd store; DOCKERD is the program
	go mod download
	internal/test/acceptance/with-engine.sh "$(DOCKERD)" $(engine_tests)

.PHONY: test-search test-calm test-installed dist cross-compile

test-search: ## Show that explore finds the loss of acks=1, and that shrink takes 10 faults down to 2 or fewer
	sh cmd/kraftchaos/test-search.sh

test-calm: ## Explore for 30 minutes with correct clients, which must pass every check
	go run ./cmd/kraftchaos explore --for 30m --keep-going

test-installed: ## Run the command outside this checkout, from go install and from a release archive; needs both runtimes
	sh cmd/kraftchaos/dist.sh "$$(go env GOOS)/$$(go env GOARCH)"
	sh cmd/kraftchaos/test-installed.sh

.PHONY: test-upgrade test-action test-kubernetes

test-upgrade: ## Follow the recipe for a module on testcontainers-go 0.40
	sh examples/test-upgrade.sh

test-action: ## Run the shell steps of the GitHub Action
	action/test-steps.sh

test-kubernetes: ## Check the example Jobs against a real API server, and run their shards as containers
	examples/kubernetes/test-job.sh

.PHONY: soak soak-crashes soak-services soak-suites soak-starved soak-kills soak-growth soak-machine
soak_test = go test -count 1 -timeout 3h -tags soak $(race) ./internal/test/acceptance -v $(ARGS) -run

soak: soak-crashes soak-services soak-suites soak-starved soak-kills soak-growth soak-machine ## Look for flakes and leaks for about three hours; see docs/ci.md

soak-crashes:
	$(soak_test) SoakLeaderCrashes

service_soak = ./suites/apps -tags soak -timeout 3h -ginkgo.timeout 3h -ginkgo.label-filter soak

soak-services:
	$(go_test) $(service_soak) -runs 200
	internal/test/acceptance/starve.sh $(go_test) $(service_soak) -runs 100

soak-suites:
	for round in 1 2 3 4 5; do $(go_test) -short ./suites/... -ginkgo.randomize-all || exit 1; done

soak-starved:
	sh internal/test/acceptance/soak-starved.sh

soak-kills:
	KRAFTCHAOS_RUNTIME=local $(soak_test) SoakKills
	KRAFTCHAOS_RUNTIME=docker $(soak_test) SoakKills

soak-growth:
	$(soak_test) 'SoakLeases|SoakFaultCycles'

soak-machine:
	$(soak_test) 'SoakFour|SoakAn?[A-Z]'

dist: ## Build the release archives for macOS and Linux into dist/
	sh cmd/kraftchaos/dist.sh darwin/amd64 darwin/arm64 linux/amd64 linux/arm64

cross-compile: ## Compile everything for macOS and Windows
	GOOS=darwin GOARCH=arm64 go build ./...
	GOOS=windows GOARCH=amd64 go build ./...

bench: ## Run every benchmark; needs a quiet machine
	go test -p 1 -run '^$$' -bench . -timeout 60m $(ARGS) $(PACKAGES)

lint: check-api ## Check the API, formatting, go vet, golangci-lint with the import rules, and the workflows
	@unformatted=$$(gofmt -l .); [ -z "$$unformatted" ] || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	@set -e; for module in $(modules); do \
		echo "lint $$module"; \
		(cd $$module && go mod tidy -diff && go vet -tags $(tags) ./... && \
			$(GOLANGCI_LINT) run --config "$(CURDIR)/.golangci.yml" --build-tags $(tags) ./...); \
	done
	$(ACTIONLINT)

check-api: ## Check that the public packages are compatible with the last release
	go -C internal/test/apicheck/library test -count 1 .

record-api: ## At a release, record the public packages, commands and flags for later checks
	go -C internal/test/apicheck/library test -count 1 . -release
	go test -count 1 ./internal/cli -run '^TestTheCommandKeeps' -release

images: ## Build Kafka images from Maven's jars, for a Docker engine that cannot reach a registry
	go run ./docker/offline-image $(VERSIONS)
