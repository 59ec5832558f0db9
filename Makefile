# make quick         the tests that need only Go
# make test          every test, on a real control plane and beside Helm's CLIs
# make lint          go vet and golangci-lint
# make race          the race detector, on the code that is concurrent
# make bench         every benchmark; choose some with BENCH=regexp
# make api           add new features to the baselines in api/
# make controlplane  the tests' API server, until interrupted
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
go_test   := KUBEBUILDER_ASSETS="$(assets)" HELM3="$(HELM3)" HELM4="$(HELM4)" SAFEHELM_REQUIRE_CONTROL_PLANE=1 go test -timeout 20m
conda     := "$(MICROMAMBA)" create --quiet --yes --override-channels -c conda-forge -p

# Runs a command in every module, and fails at the end if it failed in any.
each_module = status=0; for m in $(MODULES); do (cd "$$m" && $(1)) || status=1; done; exit $$status

.PHONY: quick test lint vet race bench api controlplane assets helm linter

quick:
	KUBEBUILDER_ASSETS= HELM3= HELM4= go test -short $(TESTFLAGS) $(PACKAGES)

test: assets helm
	@$(call each_module,$(go_test) $(TESTFLAGS) $(PACKAGES))

vet:
	@$(call each_module,go vet $(PACKAGES))

lint: vet linter
	@$(call each_module,"$(linter)" run --allow-serial-runners $(PACKAGES))

# The detector slows tests tenfold, so it gets the packages that start
# goroutines, and elsewhere the tests that share a value between them.
# For all of it: make test TESTFLAGS=-race
concurrent := Concurren|Goroutine|Parallel|Race

race: assets
	$(go_test) -race -vet=off -short ./deploy/...
	$(go_test) -race -vet=off -short -run '$(concurrent)' \
		$(sort $(dir $(shell grep -rlE '^func Test.*($(concurrent))' ./drift ./internal ./render ./safety ./schema)))

# One package at a time, so that they do not disturb each other's figures.
bench: assets
	@$(call each_module,$(go_test) -timeout 0 -p 1 -run '^$$' -bench '$(value BENCH)' -benchmem $(TESTFLAGS) $(PACKAGES))

api:
	go test ./internal/apicheck ./examples/cli -run 'TestAPI' -record

controlplane: assets
	KUBEBUILDER_ASSETS="$(assets)" go run ./internal/testenv/cmd/controlplane "$$(mktemp -d)/kubeconfig"

have_assets = test -x "$(assets)/etcd" && test -x "$(assets)/kube-apiserver"

assets:
ifeq ($(KUBEBUILDER_ASSETS),)
ifneq ($(MICROMAMBA),)
	@$(have_assets) || { rm -rf "$(CACHE)/control-plane" && \
		$(conda) "$(CACHE)/control-plane" kubernetes-server=$(KUBERNETES) etcd; }
else
	@$(have_assets) || { \
		dir=$$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@$(SETUP_ENVTEST) \
			use $(basename $(KUBERNETES)).x --bin-dir "$(CACHE)/envtest" -p path) && \
		mkdir -p "$(installed)" && ln -sf "$$dir/etcd" "$$dir/kube-apiserver" "$(installed)"; }
endif
endif
	@$(have_assets) || { echo "no etcd and kube-apiserver in $(assets): check KUBEBUILDER_ASSETS" >&2; exit 1; }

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
