# Included by the root Makefile.
.PHONY: bench

bench: build lab ## Measure speed and memory; RUN=REGEXP picks some, ROLE and INSTALLER add Ansible (docs/performance.md)
	go build -C e2e -o ../bin/floor ./cmd/floor
	go test -vet=off -run '^$$' -bench 'Planning' -benchtime 5x ./tasks
	go test -C e2e/bench -vet=off -timeout 0 -bench '$(or $(RUN),.)' -benchtime 1x -role '$(abspath $(ROLE))' -installer '$(abspath $(INSTALLER))'
