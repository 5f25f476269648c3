# Included by the root Makefile. The Vagrantfile reads DROVER_SERVERS, DROVER_BOX and the like from the environment.
VAGRANT_INVENTORY := .vagrant/drover/inventory

.PHONY: vagrant-up vagrant-drill vagrant-down e2e-vagrant

vagrant-up: build ## Boot the virtual machines, and converge real RKE2 on them
	vagrant up
	bin/drover converge -i $(VAGRANT_INVENTORY) -e rke2_disposable=true $(ARGS)

vagrant-drill: vagrant-up ## Destroy that cluster's etcd, and prove that a snapshot brings it back
	id=$$(bin/drover id -i $(VAGRANT_INVENTORY)) && \
		bin/drover snapshot drill -i $(VAGRANT_INVENTORY) -e rke2_disposable=true --confirm "drill:$$id" $(ARGS)

vagrant-down: ## Destroy the virtual machines
	vagrant destroy --force

e2e-vagrant: build ## Run the scenarios on fresh virtual machines; RUN=REGEXP picks some
	E2E_MACHINES=vagrant go test -C e2e -count=1 -timeout 12h -parallel 1 -run '$(RUN)' ./scenarios
