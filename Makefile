# Each target sets up what it needs; see docs/development.md.

GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
MODULES := $(dir $(wildcard go.mod bench/go.mod))
PKG ?= ./...
TESTFLAGS ?=

.PHONY: build test test-debian lint

build:
	CGO_ENABLED=0 go build -trimpath -o bin/relay ./cmd/relay

# Tests mostly wait for servers, so more of them run at once than there are cores.
test:
	go build -race -o .cache/relay-race ./cmd/relay
	TESTENV_RELAY="$(CURDIR)/.cache/relay-race" scripts/with-tools all -- scripts/with-servers \
		go test -race -count=1 -parallel=8 -timeout=14m $(TESTFLAGS) $(PKG)

test-debian:
	SERVERS_FROM=debian $(MAKE) test

lint:
	for module in $(MODULES); do (cd $$module && go vet ./... && $(GOLANGCI_LINT) run ./...) || exit; done

.PHONY: demo dist check-release

# STAY=1 keeps it running with live traffic. EXAMPLE=pubsub runs another directory of examples/.
demo:
	@go build -o .cache/demo ./examples/demo
	@scripts/with-tools postgres rabbitmq pgrep -- .cache/demo $(if $(EXAMPLE),-example=$(EXAMPLE)) $(if $(filter-out 0,$(STAY)),-stay)

dist:
	scripts/dist

# Too slow for every commit: it builds for four platforms, and starts a Kubernetes API server.
check-release:
	scripts/with-tools release-k8s release-systemd -- scripts/with-servers go test -tags=release -count=1 -timeout=20m -run=Release ./deploy

.PHONY: bench test-bench chaos

# Both take flags in ARGS; ARGS=-help lists them.
bench:
	scripts/with-tools postgres rabbitmq -- go run -C bench . $(ARGS)

chaos:
	scripts/with-tools postgres rabbitmq -- go run ./chaos $(ARGS)

# The benchmark is a module of its own. This runs each of its rows at a tiny scale, and judges no speed.
test-bench:
	scripts/with-tools postgres rabbitmq -- go test -C bench -count=1 ./...
