TOPO ?=
EXP ?=
SIZE ?=
RUNTIME ?=
PREFIX ?= /usr/local

# One static binary, since it also runs inside the lab's root tree.
export CGO_ENABLED := 0

# Labs need root. Tests are compiled as you, and only run through sudo.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=PQ5G_CACHE,PQ5G_TEST_STRICT,PQ5G_TEST_FULL,PQ5G_FREE5GC)
GOTEST := go test $(if $(SUDO),-exec '$(SUDO)')

COMMIT := $(shell git describe --always --dirty --abbrev=40 --exclude="*" 2>/dev/null || echo unknown)

LINTER_VERSION := v2.15.0
LINTER := bin/golangci-lint-$(LINTER_VERSION)

.PHONY: build cross dist experiment paper install setup test test-full test-packages test-objects test-tools fuzz lint bench bench-watch generate

BUILD := go build -buildvcs=false -ldflags '-X pq5g/harness/internal/lab.commit=$(COMMIT)'
BINARY := bin/pq5g$(shell go env GOEXE)

# Nodes run Linux. On another system, their image takes the binary that lies beside the host's.
NODE_BINARY := $(if $(filter linux,$(shell go env GOOS)),,bin/pq5g-linux-$(shell go env GOARCH))

build: $(NODE_BINARY)
	@echo building $(BINARY) >&2
	@$(BUILD) -o $(BINARY) ./cmd/pq5g

TARGETS := darwin-arm64 darwin-amd64 windows-amd64.exe linux-arm64 linux-amd64
cross: $(addprefix bin/pq5g-,$(TARGETS))

# Every file has the commit's time, so one commit and one Go give the same bytes. The packages need dpkg-deb.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 315532800)
dist: build cross
	rm -rf dist
	go run ./packaging -time $(SOURCE_DATE_EPOCH) -host $(BINARY) $(TARGETS:.exe=)

# Go knows whether a binary is out of date, so make always asks it.
.PHONY: always
bin/pq5g-%: always
	@echo building $@ >&2
	@GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$(basename $*))) $(BUILD) -trimpath -o $@ ./cmd/pq5g

CHOICES = $(if $(TOPO),'$(TOPO)') $(if $(RUNTIME),--runtime '$(RUNTIME)') $(if $(SIZE),--size '$(SIZE)')
experiment: build
	bin/pq5g run --experiment '$(or $(EXP),default)' $(CHOICES)

paper: build
	bin/pq5g paper $(CHOICES)

BINDIR = '$(DESTDIR)$(PREFIX)/bin'
INSTALL = { [ -d $(BINDIR) ] || $(1) install -d $(BINDIR); } && $(1) install -v $(BINARY) $(NODE_BINARY) $(BINDIR)
install: build
	@($(call INSTALL,)) 2>/dev/null || ($(call INSTALL,$(SUDO)))

setup: build
	bin/pq5g setup $(if $(filter amd64,$(shell go env GOHOSTARCH)),--runtime guest)

# The race detector needs a C compiler, and makes cryptography ten times slower. So make test has it only where
# goroutines share most. The end-to-end tests run bin/pq5g, and the guest runs bin/*.test.
RACE := $(if $(shell command -v gcc),CGO_ENABLED=1 $(GOTEST) -race,$(GOTEST))
PACKAGES = $$(go list ./... | grep -v /e2e)
RACED := ./emulators ./emulators/internal/gnb ./emulators/internal/sctp ./emulators/internal/upf ./bpf
test: test-packages
	$(GOTEST) -count=1 -timeout 60m ./e2e

# The matrices go without the race detector, under which one SLH-DSA signature can take 25 s.
test-full: test-packages dist
	$(RACE) -timeout 60m $(PACKAGES)
	PQ5G_TEST_FULL=1 $(GOTEST) -timeout 60m $(PACKAGES)
	PQ5G_TEST_FULL=1 $(GOTEST) -count=1 -timeout 4h ./e2e

test-packages: setup
	go test -c -o bin/sctp.test ./emulators/internal/sctp
	go test -c -o bin/fabric.test ./harness/internal/fabric
	go test -c -o bin/bpf.test ./bpf
	go test -c -o bin/probe.test ./bpf/internal/probe
	$(GOTEST) -timeout 60m $$(go list ./... | grep -v /e2e | grep -vxF "$$(go list $(RACED))")
	$(RACE) -timeout 60m $(RACED)

# The programs of the Kubernetes and Compose tests that Debian lacks. The tests also look on PATH.
test-tools: bin/tools/bin/kubelet
bin/tools/bin/kubelet:
	micromamba create --yes --quiet --prefix '$(CURDIR)/bin/tools' --channel conda-forge \
		kubernetes-server kubernetes-client kubernetes-helm etcd cni-plugins docker-compose

# Compiles the eBPF programs again and compares the bytes. Needs Debian 12's clang-14, llvm-14 and libbpf-dev.
test-objects:
	PQ5G_TEST_OBJECTS=1 go test -count=1 -run Objects ./bpf/internal/probe

# Go fuzzes one target at a time. FUZZ is matched against lines such as "./internal/ike FuzzParse".
FUZZ ?= .
FUZZTIME ?= 10s
fuzz:
	@targets=$$(grep -r --include='*_test.go' '^func Fuzz' . | sed -E 's|/[^/]*:func ([A-Za-z0-9]+).*| \1|' | sort | grep -E '$(FUZZ)') || \
		{ echo 'no fuzz target matches $(FUZZ)' >&2; exit 2; }; \
	set -- $$targets; while [ $$# -gt 0 ]; do \
		echo "$$1 $$2"; go test -run '^$$' -fuzz "^$$2$$" -fuzztime '$(FUZZTIME)' "$$1" || exit; shift 2; \
	done

BENCH = $(GOTEST) -run '^$$' -timeout 2h -bench
bench: build
	bin/pq5g setup
	go test -run '^$$' -bench ^BenchmarkHandshakes -benchtime 1x ./e2e
	$(BENCH) Authentication -benchtime 5x ./harness/internal/free5gc
	$(BENCH) 'DefaultExperiment|ComposeReady' -benchtime 3x ./e2e
	$(BENCH) 'Scale|TenTimes|Throughput' -benchtime 3x -p 1 ./e2e ./bpf
	$(BENCH) 'ThirtyLabs|HundredThousandUEs|Validate|Compare|Discover|StartUp' -benchtime 1x ./e2e
	go test -run '^$$' -bench RunList ./harness/internal/console
	$(MAKE) bench-watch

bench-watch:
	$(GOTEST) -run '^$$' -bench 'NoneMissed|LargeCapture' -benchtime 1x ./bpf
	$(GOTEST) -run '^$$' -bench ProbeCost -benchtime 24x ./bpf

lint: $(LINTER)
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)); test -z "$$unformatted" || { echo "gofmt: $$unformatted"; exit 1; }
	go vet ./...
	GOOS=windows GOARCH=amd64 go build -buildvcs=false -o /dev/null ./cmd/pq5g
	$(LINTER) run ./...

$(LINTER):
	GOBIN='$(CURDIR)/bin' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
	mv bin/golangci-lint $@

# Needs Debian 12's clang-14, llvm-14 and libbpf-dev.
generate:
	go generate ./bpf/...
	go test ./harness/internal/schemas -update
	go test ./harness/internal/console -run OpenAPIMatches -update
	go test ./validator -run Catalogue -update-catalogue
	go test ./cmd/pq5g -run CommandsPage -update-commands
