export CGO_ENABLED := 0
export LAB_DIR ?= .lab

GOLANGCI_VERSION := 2.12.2
TOOLS := bin/tools/golangci-lint-$(GOLANGCI_VERSION)
GOLANGCI := $(CURDIR)/$(TOOLS)/bin/golangci-lint
OWN_SHELLCHECK := $(CURDIR)/bin/tools/shellcheck/bin/shellcheck
SHELLCHECK := $(or $(shell command -v shellcheck),$(OWN_SHELLCHECK))

.DEFAULT_GOAL := help
.PHONY: help build test test-unit test-lab lint lint-scripts demo cluster-converge

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/drover
	go build -ldflags='-s -w' -o bin/drover ./cmd/drover

include e2e/lab.mk e2e/real.mk e2e/roles.mk e2e/bench.mk e2e/charts.mk e2e/soak.mk e2e/vagrant.mk packaging/dist.mk

test: test-unit test-charts test-lab test-soak ## Run the unit tests, the lab scenarios, the charts' tests and a slice of the soak

# make lint runs vet, which on a cold cache would cost the tests minutes.
test-unit: ## Run the tests that need no lab
	go test -vet=off ./...
	go test -C e2e -vet=off $$(go list -C e2e ./... | grep -v -e '/scenarios$$' -e '/soak$$' -e '/bench$$' -e '/charts$$')

# The scenarios run bin/drover, which Go's test cache does not watch.
test-lab: build lab-build ## Run the lab scenarios; RUN=REGEXP picks some
	@if bin/lab setup; then \
		go test -C e2e -vet=off -count=1 -timeout 40m -run '$(RUN)' ./scenarios; \
	elif [ "$$CI" = true ]; then \
		echo 'The lab cannot run here, which fails the tests with CI=true.' >&2; exit 1; \
	else \
		echo 'The lab cannot run here, so its scenarios were skipped.' >&2; \
	fi

lint: lint-scripts $(GOLANGCI) ## Check the scripts and formatting, and run golangci-lint on both modules
	@unformatted=$$(gofmt -l $$(ls -d */ | grep -v '^bin/')); \
	if [ -n "$$unformatted" ]; then printf 'gofmt would change:\n%s\n' "$$unformatted" >&2; exit 1; fi
	'$(GOLANGCI)' run ./...
	cd e2e && '$(GOLANGCI)' run ./...

lint-scripts: $(SHELLCHECK) ## Run shellcheck on the embedded scripts
	find . -path ./bin -prune -o -name '.?*' -prune -o -path '*/scripts/*.sh' -exec '$(SHELLCHECK)' {} +

$(OWN_SHELLCHECK):
	micromamba create -y -q -p '$(CURDIR)/bin/tools/shellcheck' --override-channels -c conda-forge shellcheck=0.11.0 || \
		{ echo 'Install shellcheck, as with apt-get install shellcheck.' >&2; exit 1; }

$(GOLANGCI):
	@echo 'Installing golangci-lint $(GOLANGCI_VERSION) in $(TOOLS).' >&2
	micromamba create -y -q -p '$(CURDIR)/$(TOOLS)' --override-channels -c conda-forge golangci-lint=$(GOLANGCI_VERSION) 2>/dev/null || \
		GOBIN='$(dir $@)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)

demo: build lab ## Boot 3 servers and 2 agents on this machine, and converge sample/ on them; RKE2_RELEASES=DIR for real RKE2
	bin/lab down
	bin/lab up --servers 3 --agents 2 --rke2 '$(RKE2_RELEASES)'
	cp -R sample/inventory/group_vars '$(LAB_DIR)/inventory/'
	bin/lab exec -- bin/drover converge -i '$(LAB_DIR)/inventory'
	bin/lab kubectl -- get nodes
	@printf '%s\n' '' 'The cluster runs on $(if $(RKE2_RELEASES),real RKE2,a stand-in for RKE2 with real etcd and API servers). Try:' \
		"  bin/lab exec -- bin/drover health -i $(LAB_DIR)/inventory" \
		"  bin/lab exec -- bin/drover plan -i $(LAB_DIR)/inventory -e kubelet_max_pods=200" \
		'  bin/lab kubectl -- get pods -A' '  bin/lab ssh server1' 'Remove it with:' '  bin/lab down'

cluster-converge: build ## Converge the hosts of INVENTORY=PATH; ARGS holds further flags
	@test -n "$$INVENTORY" || { echo 'Name the inventory: make cluster-converge INVENTORY=path/to/hosts.yml' >&2; exit 1; }
	bin/drover converge -i "$$INVENTORY" $(ARGS)
