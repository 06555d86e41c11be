GO ?= go
export CGO_ENABLED = 0

.PHONY: build demo test e2e chaos bench fuzz lint release-api generate dist

## build: the binary, as bin/fleetfold
build:
	$(GO) build -o bin/fleetfold ./cmd/fleetfold

## demo: a simulated fleet through the real pipeline
demo: build
	bin/fleetfold demo

TEST_GO = $(if $(RACE),CGO_ENABLED=1) $(GO)
# Pebble would otherwise compile a C library.
TEST_FLAGS = $(if $(RACE),-race -tags pebblegozstd)
PACKAGES ?= ./...

## test: every test that needs nothing but Go, or those of PACKAGES. RACE=1 adds the race detector, which needs a C compiler.
test:
	$(TEST_GO) test $(TEST_FLAGS) -vet=off -timeout 20m $(PACKAGES)

## e2e: the tests against a real etcd, kube-apiserver, MinIO and Alertmanager, found through KUBEBUILDER_ASSETS or PATH,
## and those against real CRDs and recordings, which say so when they skip
e2e:
	$(GO) test -tags e2e -count 1 -timeout 15m ./e2e/...
	$(GO) test -count 1 -v -run '^TestReal' ./k8sbridge/internal/trim ./internal/edge/sim
	$(GO) test -tags e2e -count 1 -run '^TestReal' ./internal/edge/notify

## chaos: the tests of known kinds of damage, damage to each file of a small store, FAULTS faults in a real three-node cluster,
## kills while 18 months are sealed, and 200 kills and outages while a webhook is notified, all chosen by SEED.
## It needs what e2e does. test and e2e include a short run of each.
FAULTS ?= 60
SEED ?= 1
chaos:
	$(GO) test -count 1 ./eventlog ./internal/edge/embedded ./internal/index ./replay/archive ./cmd/fleetfold
	$(GO) test -count 1 -timeout 2h -run '^TestDamageSweep$$' ./cmd/fleetfold -sweep.cases 0 -sweep.seed $(SEED)
	$(GO) test -tags e2e -count 1 -timeout 2h -v -run '^TestChaos$$' ./e2e -chaos.faults $(FAULTS) -chaos.seed $(SEED)
	$(GO) test -tags e2e -count 1 -timeout 2h -v -run '^TestMonths' ./e2e -months 18 -chaos.seed $(SEED)
	$(GO) test -tags e2e -count 1 -timeout 2h -v -run '^TestNotifications' ./e2e -notify.kills 200 -chaos.seed $(SEED)

## bench: the figures of docs/performance.md, in about two hours. It needs Linux, what e2e does, 16 GiB of memory and 15 GB of disk.
## ONLY picks benchmarks, PROPAGATOR names a governance-policy-propagator binary, and BENCHFLAGS=-shrink=20 tries them out.
ONLY ?= .
bench:
	$(GO) test -tags e2e -timeout 4h -run '^$$' -bench '$(ONLY)' -benchtime 1x ./internal/dev/bench -propagator '$(abspath $(PROPAGATOR))' $(BENCHFLAGS)

## fuzz: the property tests with RAPID_SEED, by default a new one, and then each fuzz target for FUZZTIME
FUZZTIME ?= 1m
fuzz:
	@export RAPID_SEED=$${RAPID_SEED:-$$(date +%s)}; echo "property tests with RAPID_SEED=$$RAPID_SEED"; \
		$(GO) test -count 1 $$($(GO) list -test -f '{{range .Deps}}{{if eq . "pgregory.net/rapid"}}{{$$.Dir}}{{end}}{{end}}' ./... | sort -u)
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=: read -r file target; do \
		$(GO) test -run '^$$' -fuzz "^$${target#func }$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 50x ./$$(dirname $$file) || exit; done

## lint: go vet and golangci-lint, tests included, and apidiff against the last release
# golangci-lint's cache holds absolute paths, so one that checkouts share reports findings in the wrong one's files.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	$(GO) vet -tags e2e ./...
	golangci-lint run
	$(GO) test -C internal/dev/api -count 1

## release-api: at a release, makes its API the one that lint holds later changes to
release-api:
	$(GO) test -C internal/dev/api -count 1 -release $(CURDIR)

## generate: the schemas and the golden files, after a change to what they describe
generate:
	$(GO) generate ./...

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unversioned)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

## dist: release archives and their checksums, in dist/
dist:
	$(GO) run ./internal/dev/dist -version $(VERSION) $(PLATFORMS)
