# Included by the root Makefile.
.PHONY: soak test-soak

SEED ?= 1
BUDGET ?= 30m
ROUND ?= 0
SERVERS ?= 3

# Without a package's name, go test prints each trial's line as it comes.
soak: export E2E_RKE2 := $(abspath $(RKE2_RELEASES))
soak: build lab ## Run operations under faults; SEED, BUDGET, OPS, FAULTS, ROUND, SERVERS and RKE2_RELEASES steer it (docs/faults.md)
	go test -C e2e/soak -vet=off -count=1 -timeout 0 -seed '$(SEED)' -budget '$(BUDGET)' -round '$(ROUND)' -servers '$(SERVERS)' -ops '$(OPS)' -faults '$(FAULTS)' $(ARGS)

# Where the lab cannot run, the test skips itself, or fails with CI=true.
test-soak: build lab-build ## Run a short slice of the soak, with a fixed seed
	-@bin/lab setup
	go test -C e2e/soak -vet=off -count=1 -timeout 10m -seed 1 -round 1 -ops remove-agent,add-agent -faults kill-stairs,kill-stairs-inside
