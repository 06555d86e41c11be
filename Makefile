GO ?= go
export CGO_ENABLED = 0

.PHONY: build demo test e2e chaos bench fuzz lint generate dist

## build: the binary, as bin/fleetfold
build:
	$(GO) build -o bin/fleetfold ./cmd/fleetfold

## demo: a simulated fleet through the real pipeline
demo: build
	bin/fleetfold demo

## test: every test that needs nothing but Go. RACE=1 adds the race detector, which needs a C compiler.
test:
	$(if $(RACE),CGO_ENABLED=1) $(GO) test $(if $(RACE),-race -vet=off -timeout 20m) ./...

## e2e: the tests against a real etcd and kube-apiserver, found through KUBEBUILDER_ASSETS or PATH
e2e:
	$(GO) test -tags e2e -count 1 -timeout 15m ./e2e/...

## chaos: FAULTS faults, chosen by SEED, in a real three-node cluster. It needs what e2e does, which includes a short run.
FAULTS ?= 60
SEED ?= 1
chaos:
	$(GO) test -tags e2e -count 1 -timeout 2h -v -run '^TestChaos$$' ./e2e -chaos.faults $(FAULTS) -chaos.seed $(SEED)

## bench: the figures of docs/performance.md, in about two hours. It needs Linux, what e2e does, 16 GiB of memory and 15 GB of disk.
## ONLY picks benchmarks, PROPAGATOR names a governance-policy-propagator binary, and BENCHFLAGS=-shrink=20 tries them out.
ONLY ?= .
bench:
	$(GO) test -tags e2e -timeout 4h -run '^$$' -bench '$(ONLY)' -benchtime 1x ./internal/bench -propagator '$(abspath $(PROPAGATOR))' $(BENCHFLAGS)

## fuzz: each fuzz target for FUZZTIME
FUZZTIME ?= 1m
fuzz:
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file target; do \
		$(GO) test -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x ./$$(dirname $$file) || exit; done

## lint: go vet and golangci-lint, tests included
lint:
	$(GO) vet -tags e2e ./...
	golangci-lint run

## generate: the schemas and the golden files, after a change to what they describe
generate:
	$(GO) generate ./...

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unversioned)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

## dist: release archives and their checksums, in dist/
dist:
	$(GO) run ./internal/dist -version $(VERSION) $(PLATFORMS)
