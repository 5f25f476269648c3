# Included by the root Makefile.
.PHONY: test-charts

# The tests run bin/drover, which Go's test cache does not watch.
test-charts: build lab-build ## Put charts with drover's values through Helm and an API server; RKE2_CHARTS=DIR holds the real ones
	RKE2_CHARTS='$(abspath $(RKE2_CHARTS))' go test -C e2e/charts -vet=off -count=1 -timeout 2h -run '$(RUN)' $(ARGS)
