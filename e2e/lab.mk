# Included by the root Makefile.
.PHONY: lab lab-build

lab: lab-build ## Build bin/lab and install what the lab needs
	@bin/lab setup

lab-build:
	CGO_ENABLED=0 go build -C e2e -o ../bin/lab ./cmd/lab
	CGO_ENABLED=0 go build -C e2e -ldflags='-s -w' -o ../bin/lab.d/ ./cmd/rke2 ./cmd/kubelet ./cmd/etcd
