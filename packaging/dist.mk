# Included by the root Makefile.
NFPM_VERSION := 2.47.0
NFPM := bin/tools/nfpm-$(NFPM_VERSION)/nfpm

# Empty, Go takes the version from Git. The assignment keeps out a VERSION that the environment happens to hold.
VERSION :=

.PHONY: dist test-dist

dist: $(NFPM) ## Build the archives, packages and checksums into dist/; VERSION=v1.2.3 overrides Git's
	NFPM='$(NFPM)' packaging/build.sh $(VERSION)

test-dist: dist build lab ## Check dist/, install its packages and a clone, and converge a lab cluster with each
	E2E_DIST='$(CURDIR)/dist' go test -C e2e -vet=off -count=1 -timeout 25m -run '^TestDist' ./scenarios

$(NFPM):
	@echo 'Installing nfpm $(NFPM_VERSION) in $(dir $@).' >&2
	GOBIN='$(CURDIR)/$(dir $@)' go install -trimpath github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)
