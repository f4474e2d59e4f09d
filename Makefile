VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= /usr/local
POSTGRES ?= 18
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
GOLANGCI_LINT_VERSION := 2.15.0

TOOLS := $(CURDIR)/bin/tools
export PATH := $(TOOLS):$(PATH)
# One set of flags for the binary, the tests and the linters, so that each package is compiled once.
export CGO_ENABLED ?= 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath
BUILD = go build -ldflags '-w -X main.version=$(VERSION)'
WITH_BINARY = WALFEED_TEST_BINARY='$(CURDIR)/bin/walfeed'

.PHONY: help build install dist demo setup test test-conda test-postgres test-large test-locks chaos lint bench broker clean flink docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the static binary bin/walfeed
	$(BUILD) -o bin/walfeed ./cmd/walfeed

install: build ## Install it as PREFIX/bin/walfeed (default /usr/local)
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 bin/walfeed '$(DESTDIR)$(PREFIX)/bin/walfeed'

dist: ## Build archives for Linux and macOS into dist/
	rm -rf dist
	@set -e; for platform in $(PLATFORMS); do \
		name=walfeed-$(VERSION)-$$platform; echo dist/$$name.tar.gz; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(BUILD) -o dist/$$name/walfeed ./cmd/walfeed; \
		cp -R README.md CHANGELOG.md LICENSE docs examples dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; rm -r dist/$$name; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz > SHA256SUMS

demo: build ## Show a shop's changes flowing, until Ctrl-C or for DEMO_SECONDS
	@test/setup.sh demo
	@go build -o bin/demo ./test/demo
	@$(WITH_BINARY) exec bin/demo

setup: ## Install the system packages that the tests need
	@test/setup.sh test

test: setup build ## Run all tests, on real PostgreSQL, Kafka and Debezium (ARGS go to go test)
	$(WITH_BINARY) go test -p 3 -timeout 40m $(ARGS) ./...

test-conda: setup build ## Run the tests that need PostgreSQL 18 or pgvector; needs micromamba
	$(WITH_BINARY) go test -tags conda -p 3 -timeout 20m -run Conda $(ARGS) ./...

# conda-forge's PostGIS holds PostgreSQL back to an older minor release, so only the suite that needs it gets it.
test-postgres: setup build ## Run the suites that depend on the server on another one, as in POSTGRES=13; needs micromamba
	$(WITH_BINARY) WALFEED_TEST_PG_CONDA='postgresql=$(POSTGRES)' go test -timeout 40m -skip 'Decoderbufs|BothPlugins' $(ARGS) \
		./connector/postgres $(addprefix ./test/,delivery faults jobs records snapshot)
	$(WITH_BINARY) WALFEED_TEST_PG_CONDA='postgresql=$(POSTGRES) postgis' go test $(ARGS) ./test/types

chaos: setup build ## Inject 500 random faults, and check every change
	$(WITH_BINARY) go test -count=1 -timeout 2h -v ./test/chaos -run TestChaos -faults 500 $(ARGS)

test-large: setup build ## Run the fault and snapshot tests at full size
	$(WITH_BINARY) go test -count=1 -timeout 1h -v ./test/faults -full $(ARGS)
	$(WITH_BINARY) go test -count=1 -timeout 1h -v ./test/snapshot -run 'ChunksInFlight|Memory|DuringABackfill|ManyTables' -rows 5000000 -tables 5000 $(ARGS)

test-locks: setup build ## Time the application's waits and the lag under many migrations; needs a quiet machine
	$(WITH_BINARY) go test -count=1 -timeout 1h -v -parallel 1 ./test/snapshot -run MigrationsAreNotHarmed -timed -migrations 20 -seeds 9 $(ARGS)

lint: ## Run golangci-lint and go vet
	@golangci-lint version 2>/dev/null | grep -qF ' $(GOLANGCI_LINT_VERSION) ' || \
		GOBIN='$(TOOLS)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)
	env golangci-lint run ./...
	go vet -tags conda,flink ./...

bench: build ## Measure walfeed beside Debezium (ARGS=-h lists the options)
	@test/setup.sh bench
	@go build -o bin/bench ./test/bench
	@$(WITH_BINARY) exec bin/bench $(ARGS)

flink: setup build ## Have real Flink read the topics with the printed DDL
	$(WITH_BINARY) go test -count=1 -timeout 25m -tags flink $(ARGS) ./test/flink

docs: ## Write docs/configuration.md from the table of keys
	go generate ./connector/config

broker: ## Run a Kafka broker that repeated test runs can share
	@test/setup.sh bench
	@go run ./test/broker

clean: ## Remove what was built
	rm -rf bin dist
