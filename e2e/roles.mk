# Included by the root Makefile.
.PHONY: test-roles

test-roles: export E2E_LABLABS_ROLE := $(abspath $(ROLE))
test-roles: export E2E_RKE2_INSTALLER := $(abspath $(INSTALLER))
test-roles: export E2E_RKE2_ANSIBLE := $(abspath $(RKE2_ANSIBLE))
test-roles: export E2E_RKE2 := $(abspath $(RKE2_RELEASES))
test-roles: build lab-build ## Take over clusters that the Ansible roles in ROLE (with INSTALLER) and RKE2_ANSIBLE build
	bin/lab setup $(if $(RKE2_RELEASES),--rke2 "$$E2E_RKE2")
	go test -C e2e/scenarios -vet=off -count=1 -timeout 0 -v -run 'TestImport$(RUN)' $(ARGS)
