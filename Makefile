# A static binary can serve as its own init container.
export CGO_ENABLED ?= 0
export AWS_EC2_METADATA_DISABLED := true

GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
# The slowest package starts first.
PACKAGES := ./test/... ./...
E2E_FILES = $(shell grep -rl --include="*_test.go" "^//go:build e2e" .)
E2E_PACKAGES = $(sort $(dir $(E2E_FILES)))
# Only the tests of those files, since `make test` runs the others of their packages.
E2E_TESTS = ^($(shell sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(E2E_FILES) | sort -u | paste -sd'|' -))$$
TAG := $(shell awk '$$1 == "appVersion:" {print $$2}' deploy/chart/Chart.yaml)
PLATFORMS = linux/$(shell go env GOARCH)
TRIMPATH = true
FUZZTIME = 30s
FUZZ = .
BENCH = .
SEED = 1
REQUESTS = 1000
FAULTS = 200
RUN = TestFaults
# However a fault run ends, its processes and mounts end with it.
CONTAINED := unshare --mount --pid --fork --kill-child --mount-proc

.PHONY: help build images dist example demo test fuzz e2e e2e-full faults bench bench-dev bench-page bench-fetch bench-bake lint generate clean

help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Compile bin/slipway
	go build -ldflags='-s -w' -o bin/slipway ./cmd/slipway

images: ## Push the chart's images to REGISTRY=[http://]HOST[:PORT][/PREFIX]; TAG and PLATFORMS are optional
	@go run ./deploy/images -registry '$(REGISTRY)' -tag '$(TAG)' -platforms '$(PLATFORMS)'

dist: PLATFORMS = linux/amd64,linux/arm64,darwin/amd64,darwin/arm64
dist: ## Write a release's binaries, images, chart and checksums to dist/; PLATFORMS and TRIMPATH=false are optional
	@go run ./deploy/dist -platforms '$(PLATFORMS)' -trimpath='$(TRIMPATH)'

example: ## Compile the examples' model servers
	go build -trimpath -ldflags='-s -w' -o examples/graph/build/poet ./examples/graph/poet
	go build -trimpath -ldflags='-s -w' -o examples/iris/build/server ./examples/iris/server

demo: build example ## Deploy the example on this machine, ask it for a prediction, and stop
	@go run ./examples/iris/demo bin/slipway

test: ## Run the quick tests, which need only Go, git and Python
	go test -count=1 $(PACKAGES)

fuzz: ## Run each fuzz target for FUZZTIME; FUZZ=REGEXP chooses among them
	@test/fuzz.sh '$(FUZZTIME)' '$(FUZZ)'

e2e: ## Run the slow tests, and those that need the cluster and registry in E2E_KUBECONFIG and E2E_REGISTRY
	@go test -count=1 -tags e2e -timeout 30m -p 1 -parallel 3 -run '$(E2E_TESTS)' $(E2E_PACKAGES)

e2e-full: ## Start a cluster with containerd 2, and run those tests and the build engines' too; needs root
	@test/e2e-full.sh -run '$(E2E_TESTS)' $(E2E_PACKAGES)

faults: ## Break a real installation on each target, and check its history; SEED, REQUESTS, FAULTS and RUN are optional; needs root
	@test/with-cluster.sh go test -count=1 -v -tags e2e,e2efull -timeout 3h -run '$(RUN)' -exec '$(CONTAINED)' ./test/faults \
		-seed $(SEED) -requests $(REQUESTS) -faults $(FAULTS)

bench: ## Print each speed target beside its peer or limit; BENCH=REGEXP chooses among them; needs root
	@test/bench.sh '$(BENCH)'

bench-dev: ## Time the start of `slipway dev`, apply to Ready there, a request beside a flood, and attaching a model
	go test -run '^$$' -bench FirstUse -benchtime 20x ./test/system
	go test -tags e2e -run '^$$' -bench 'Fairness|Attach' -benchtime 1x ./test/system

bench-page: ## Time the web page with 1,000 services; chromium must be on PATH
	go test -tags e2e -run '^$$' -bench Thousand -benchtime 20x ./test/browser

bench-fetch: ## Time `slipway fetch` beside s5cmd, rclone, aws and hf, which must be on PATH
	go run ./test/benchfetch

bench-bake: ## Time a bake of 2 GiB beside BuildKit; buildkitd, buildctl, runc and docker-registry must be on PATH
	go run ./test/benchbake

lint: ## Run go vet and golangci-lint on all code
	go vet -tags e2e,e2efull $(PACKAGES)
	go run $(GOLANGCI_LINT) run $(PACKAGES)

generate: ## Write the JSON Schemas and the OpenAPI document
	go run ./internal/schemagen

clean: ## Remove what was compiled
	rm -rf bin dist examples/*/build
