# Included by the root Makefile.
.PHONY: soak

SEED ?= 1
BUDGET ?= 30m
ROUND ?= 0

# Without a package's name, go test prints each trial's line as it comes.
soak: build lab ## Run operations under faults; SEED, BUDGET, OPS, FAULTS and ROUND steer it (docs/faults.md)
	go test -C e2e/soak -vet=off -count=1 -timeout 0 -seed '$(SEED)' -budget '$(BUDGET)' -round '$(ROUND)' -ops '$(OPS)' -faults '$(FAULTS)' $(ARGS)
