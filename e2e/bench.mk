# Included by the root Makefile.
.PHONY: bench

BENCH = go test -C e2e/bench -vet=off -timeout 0 -benchtime 1x -role '$(abspath $(ROLE))' -installer '$(abspath $(INSTALLER))' $(ARGS)

bench: build lab ## Measure speed and memory; RUN=REGEXP picks some, RKE2_RELEASES adds real RKE2, ROLE and INSTALLER Ansible (docs/performance.md)
	go build -C e2e -o ../bin/floor ./cmd/floor
	go test -vet=off -run '^$$' -bench '$(or $(RUN),Planning)' -benchtime 5x ./tasks
	$(BENCH) -bench '$(or $(RUN),.)' -skip RealRKE2
ifneq ($(RKE2_RELEASES),)
	E2E_RKE2='$(abspath $(RKE2_RELEASES))' $(BENCH) -bench RealRKE2
endif
