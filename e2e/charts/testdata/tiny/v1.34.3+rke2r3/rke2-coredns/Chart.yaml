apiVersion: v2
name: rke2-coredns
version: 1.0.0
