# Included by the root Makefile.
.PHONY: test-real real-releases

# Without RKE2_RELEASES, the newest official releases of these channels are fetched. A cluster of the first is upgraded to the second.
RKE2_CHANNELS ?= v1.33 v1.34
REAL_RELEASES := $(abspath $(or $(RKE2_RELEASES),bin/rke2-releases))

real-releases: build lab-build
ifeq ($(RKE2_RELEASES),)
	@for channel in $(RKE2_CHANNELS); do \
		bin/drover release download '$(REAL_RELEASES)' -i sample/inventory --arch "$$(go env GOARCH)" \
			-e "rke2_channel=$$channel" -e kube_network_plugin=flannel $(DOWNLOAD_ARGS) && continue; \
		echo 'There is no real RKE2 to test: the download has failed, and RKE2_RELEASES names no folder of releases.' >&2; exit 1; \
	done
endif
	bin/lab setup --rke2 '$(REAL_RELEASES)'

test-real: export E2E_RKE2 := $(REAL_RELEASES)
test-real: real-releases ## Run the scenarios and a slice of the soak on real RKE2, from RKE2_RELEASES=DIR or downloaded; RUN=REGEXP picks some
	go test -C e2e/scenarios -vet=off -count=1 -timeout 0 -run '$(RUN)' $(ARGS)
	go test -C e2e/soak -vet=off -count=1 -timeout 0 -run '$(RUN)' -seed 1 -round 1 -servers 1 -ops remove-agent,add-agent -faults kill-inside,power
