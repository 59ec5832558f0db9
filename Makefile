# make quick         the tests that need only Go
# make test          every test, on a real control plane and beside Helm's CLIs
# make lint          golangci-lint, which includes go vet
# make tidy          go mod tidy, in every module
# make race          the race detector, on the code that is concurrent
# make bench         every benchmark; choose some with BENCH=regexp
# make api           add new features to the baselines in api/
# make controlplane  the tests' control plane and its controllers, until interrupted
#
# Tools are installed into the user's cache folder as they are needed. Set
# KUBEBUILDER_ASSETS, HELM3 or HELM4 to use binaries of your own.

KUBERNETES    := 1.34.3
SETUP_ENVTEST := v0.24.1
GOLANGCI_LINT := 2.12.2
HELM3_VERSION := 3.19.0
HELM4_VERSION := 4.2.0

CACHE      ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/safehelm
MICROMAMBA ?= $(shell command -v micromamba)
PACKAGES   ?= ./...
MODULES    ?= . $(patsubst %/go.mod,%,$(wildcard internal/*/go.mod examples/*/go.mod))
TESTFLAGS  ?=
BENCH      ?= .
HELM3      ?= $(CACHE)/helm/$(HELM3_VERSION)/bin/helm
HELM4      ?= $(CACHE)/helm/$(HELM4_VERSION)/bin/helm

installed := $(CACHE)/control-plane/bin
assets    := $(or $(KUBEBUILDER_ASSETS),$(installed))
linter    := $(CACHE)/lint/bin/golangci-lint
# Only conda-forge's control plane has kube-controller-manager.
required  := SAFEHELM_REQUIRE_CONTROL_PLANE=1 $(if $(KUBEBUILDER_ASSETS),,$(if $(MICROMAMBA),SAFEHELM_REQUIRE_CONTROLLERS=1))
go_test   := KUBEBUILDER_ASSETS="$(assets)" HELM3="$(HELM3)" HELM4="$(HELM4)" $(required) go test -vet=off -timeout 20m
conda     := "$(MICROMAMBA)" create --quiet --yes --override-channels -c conda-forge -p

# Runs a command in every module, and fails at the end if it failed in any.
each_module = status=0; for m in $(MODULES); do (cd "$$m" && $(1)) || status=1; done; exit $$status

.PHONY: quick test tidy lint vet race race-build bench api controlplane assets helm linter

quick:
	KUBEBUILDER_ASSETS= HELM3= HELM4= go test -vet=off -short $(TESTFLAGS) $(PACKAGES)

test: assets helm
	@$(call each_module,$(go_test) $(TESTFLAGS) $(PACKAGES))

vet:
	@$(call each_module,go vet $(PACKAGES))

# The slow linters analyze every dependency, which for internal/integration
# would take minutes, and it holds only tests. Each checkout has its own cache,
# because a cached result keeps its path, which the exclusions must match.
lint: export GOLANGCI_LINT_CACHE = $(CACHE)/lint-cache$(CURDIR)
lint: linter
	@$(call each_module,"$(linter)" run --allow-serial-runners $$(test $$m != internal/integration || echo --fast-only) $(PACKAGES))

tidy:
	@$(call each_module,go mod tidy $(TIDYFLAGS))

# The detector slows tests tenfold, so it gets the packages that start
# goroutines, and elsewhere the tests that share a value between them.
# For all of it: make test TESTFLAGS=-race
concurrent  := Concurren|Goroutine|Parallel|Race
race_all    := ./deploy ./deploy/kube
race_some    = $(filter-out $(addsuffix /,$(race_all)),$(sort $(dir $(shell \
	grep -rlE --exclude-dir=integration '^func Test.*($(concurrent))' ./deploy ./drift ./internal ./render ./safety ./schema))))
# Most of the build is generated Kubernetes code, which need not be optimized.
race_flags  := -race -gcflags='all=-dwarf=false' $(foreach p,api client-go,-gcflags='k8s.io/$(p)/...=-dwarf=false -N -l')

race: assets
	$(go_test) $(race_flags) -short $(TESTFLAGS) $(race_all)
	$(go_test) $(race_flags) -short $(TESTFLAGS) -run '$(concurrent)|ConformanceInMemory' $(race_some)

race-build:
	go list $(race_flags) -test -export $(race_all) $(race_some) >/dev/null

# One package at a time, so that they do not disturb each other's figures.
bench: assets helm
	@$(call each_module,$(go_test) -timeout 0 -p 1 -run '^$$' -bench '$(value BENCH)' -benchmem $(TESTFLAGS) $(PACKAGES))

api:
	go test ./internal/apicheck ./examples/cli -run 'TestAPI' -record

controlplane: assets
	KUBEBUILDER_ASSETS="$(assets)" go run ./internal/testenv/cmd/controlplane "$$(mktemp -d)/kubeconfig"

have_assets = test -x "$(assets)/etcd" && test -x "$(assets)/kube-apiserver"

assets:
ifeq ($(KUBEBUILDER_ASSETS),)
ifneq ($(MICROMAMBA),)
	@test -x "$(assets)/kube-controller-manager" || { rm -rf "$(CACHE)/control-plane" && \
		$(conda) "$(CACHE)/control-plane" kubernetes-server=$(KUBERNETES) etcd; }
else
	@$(have_assets) || { \
		dir=$$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@$(SETUP_ENVTEST) \
			use $(basename $(KUBERNETES)).x --bin-dir "$(CACHE)/envtest" -p path) && \
		mkdir -p "$(installed)" && ln -sf "$$dir/etcd" "$$dir/kube-apiserver" "$(installed)"; }
endif
endif
	@$(have_assets) || { echo "no etcd and kube-apiserver in $(assets): check KUBEBUILDER_ASSETS" >&2; exit 1; }
	@test -x "$(assets)/kube-controller-manager" || \
		echo "no kube-controller-manager in $(assets), so tests of rollouts are skipped: with micromamba, make installs it" >&2

helm: $(HELM3) $(HELM4)

$(CACHE)/helm/%/bin/helm:
ifneq ($(MICROMAMBA),)
	@rm -rf "$(CACHE)/helm/$*" && $(conda) "$(CACHE)/helm/$*" kubernetes-helm=$*
else
	GOBIN="$(@D)" go install helm.sh/helm/v$(firstword $(subst ., ,$*))/cmd/helm@v$*
endif

have_linter = "$(linter)" version 2>/dev/null | grep -qF "version $(GOLANGCI_LINT) "

linter:
ifneq ($(MICROMAMBA),)
	@$(have_linter) || { rm -rf "$(CACHE)/lint" && $(conda) "$(CACHE)/lint" golangci-lint=$(GOLANGCI_LINT); }
else
	@$(have_linter) || GOBIN="$(CACHE)/lint/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT)
endif
