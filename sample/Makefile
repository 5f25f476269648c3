# For people. make ends with 2 whatever went wrong, so a pipeline that needs drover's exit code calls drover itself.

# The drover that this repository is run with. Empty accepts any.
DROVER_VERSION :=

DROVER ?= drover
INVENTORY ?= inventory
# What several clusters share. It is read before INVENTORY, whose values win.
COMMON ?=
BACKUPS ?= backups
# Further flags, such as ARGS='--limit agent1'.
ARGS ?=

# The shell takes names from the environment, so they stay text whatever they hold.
export COMMON INVENTORY NODE CONFIRM BACKUPS HOSTS CMD
CMD_ARG = "$${CMD:?name the command, as in CMD=uptime}"
FLAGS = $${COMMON:+-i "$$COMMON"} -i "$$INVENTORY" $(ARGS)
NODE_ARG = "$${NODE:?name the host, as in NODE=agent2}"
# CONFIRM answers a gate where there is no terminal, such as CONFIRM=remove:agent2.
CONFIRM_FLAG = $${CONFIRM:+--confirm "$$CONFIRM"}

.DEFAULT_GOAL := help
.PHONY: help check-version

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-28s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

check-version:
	@found=$$($(DROVER) version) || { echo 'Install drover $(DROVER_VERSION), or name it with DROVER=PATH.' >&2; exit 1; }; set -- $$found; \
	if [ -n '$(DROVER_VERSION)' ] && [ "$$2" != '$(DROVER_VERSION)' ]; then \
		echo "This repository is pinned to drover $(DROVER_VERSION), and $(DROVER) is $$2." >&2; \
		echo 'Install that version, or change DROVER_VERSION in the Makefile.' >&2; exit 1; \
	fi

inventory-graph: check-version ## Show the groups and their hosts
	$(DROVER) inventory graph $(FLAGS)

inventory-vault-check: check-version ## Check that every encrypted value opens
	$(DROVER) inventory vault-check $(FLAGS)

inventory-validate: check-version ## Check the variables, without connecting
	$(DROVER) validate $(FLAGS)

inventory-preflight: check-version ## Check that the hosts are fit for RKE2, and change nothing
	$(DROVER) preflight $(FLAGS)

cluster-plan: check-version ## Show what cluster-converge would change
	$(DROVER) plan $(FLAGS)

cluster-converge: check-version ## Build the cluster, or bring it in line with the inventory
	$(DROVER) converge $(FLAGS) $(CONFIRM_FLAG)

cluster-health: check-version ## Check the cluster's health
	$(DROVER) health $(FLAGS)

cluster-verify: check-version ## Prove with real traffic that pods work on every node
	$(DROVER) verify $(FLAGS) $(CONFIRM_FLAG)

cluster-doctor: check-version ## Find what is wrong with the cluster, and why
	$(DROVER) doctor $(FLAGS)

cluster-upgrade: check-version ## Roll the cluster to the inventory's version
	$(DROVER) upgrade $(FLAGS) $(CONFIRM_FLAG)

cluster-restart: check-version ## Restart RKE2 on every node, one after another
	$(DROVER) restart $(FLAGS) $(CONFIRM_FLAG)

cluster-reboot: check-version ## Drain and reboot every host, one after another
	$(DROVER) reboot $(FLAGS) $(CONFIRM_FLAG)

cluster-patch: check-version ## Install every host's updates, and reboot those that then ask for it
	$(DROVER) reboot --patch --if-required $(FLAGS) $(CONFIRM_FLAG)

cluster-drain-node: check-version ## Take the host NODE into maintenance
	$(DROVER) node drain $(NODE_ARG) $(FLAGS) $(CONFIRM_FLAG)

cluster-resume-node: check-version ## Bring the host NODE up to date, and back into service
	$(DROVER) node resume $(NODE_ARG) $(FLAGS) $(CONFIRM_FLAG)

cluster-etcd-status: check-version ## Show etcd's members, their sizes and alarms
	$(DROVER) etcd status $(FLAGS)

cluster-etcd-defrag: check-version ## Give etcd's free space back
	$(DROVER) etcd defrag $(FLAGS) $(CONFIRM_FLAG)

hosts-exec: check-version ## Run the shell line CMD as root on HOSTS, or on all
	$(DROVER) exec "$${HOSTS:-all}" $(FLAGS) -- $(CMD_ARG)

hosts-ssh: check-version ## Open a shell on the host NODE
	$(DROVER) ssh $(NODE_ARG) $(FLAGS)

hosts-logs: check-version ## Show RKE2's log on the host NODE
	$(DROVER) logs $(NODE_ARG) $(FLAGS)

cluster-reset: check-version ## Wipe RKE2 and its data from every host
	$(DROVER) reset $(FLAGS) $(CONFIRM_FLAG)

cluster-recover: check-version ## Find the least destructive way out of an outage, and take it
	$(DROVER) recover $(FLAGS) $(CONFIRM_FLAG)

cluster-restore-drill: check-version ## Destroy a disposable cluster's etcd data, restore it and check the result
	$(DROVER) snapshot drill $(FLAGS) $(CONFIRM_FLAG)

cluster-scale: check-version ## Join the host NODE to the running cluster
	$(DROVER) node add $(NODE_ARG) $(FLAGS) $(CONFIRM_FLAG)

cluster-remove-node: check-version ## Drain the host NODE, take it out of the cluster and wipe it
	$(DROVER) node remove $(NODE_ARG) $(FLAGS) $(CONFIRM_FLAG)

cluster-replace-node: check-version ## Bring the reinstalled host NODE back under its old name
	$(DROVER) node replace $(NODE_ARG) $(FLAGS) $(CONFIRM_FLAG)

cluster-check-certificates: check-version ## Show the days that each node's certificates have left
	$(DROVER) certs check $(FLAGS)

cluster-rotate-certificates: check-version ## Give every node new certificates, one node after another
	$(DROVER) certs rotate $(FLAGS) $(CONFIRM_FLAG)

cluster-snapshot: check-version ## Take an etcd snapshot, and keep it with the cluster's keys as a bundle in BACKUPS
	$(DROVER) snapshot save --out "$$BACKUPS/" $(FLAGS) $(CONFIRM_FLAG)

addons-render: check-version ## Print the add-ons' objects, without connecting
	$(DROVER) addons render $(FLAGS)

addons-plan: check-version ## Show what addons-converge would change, and what has drifted
	$(DROVER) addons plan $(FLAGS)

addons-converge: check-version ## Apply the add-ons, and heal their drift
	$(DROVER) addons converge $(FLAGS) $(CONFIRM_FLAG)

gitops-bootstrap: check-version ## Install Argo CD or Flux, and point it at rke2_gitops
	$(DROVER) gitops bootstrap $(FLAGS) $(CONFIRM_FLAG)
