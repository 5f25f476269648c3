# The .deb and the .rpm. build.sh sets the variables, and has built the files.
name: drover
arch: ${ARCH}
version: ${VERSION}
release: "1"
section: admin
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |-
  Build and operate RKE2 clusters from a Kubespray inventory
  drover works over SSH, on all hosts at once, with no Ansible and no Python.
  It belongs on the operator's machine; the cluster's hosts do not need it.
umask: 0o022
rpm:
  buildhost: localhost
contents:
  - {src: "dist/linux_${ARCH}/drover", dst: /usr/bin/drover, expand: true}
  - {src: dist/man/*.1.gz, dst: /usr/share/man/man1/}
  - {src: dist/completions/drover.bash, dst: /usr/share/bash-completion/completions/drover}
  - {src: dist/completions/drover.fish, dst: /usr/share/fish/vendor_completions.d/drover.fish}
  - {src: dist/completions/_drover, dst: /usr/share/zsh/vendor-completions/_drover, packager: deb}
  - {src: dist/completions/_drover, dst: /usr/share/zsh/site-functions/_drover, packager: rpm}
  # rpm removes only the folders that a package owns.
  - {dst: /usr/share/doc/drover, type: dir}
  - {dst: /usr/share/doc/drover/docs, type: dir}
  - {src: README.md, dst: /usr/share/doc/drover/README.md}
  - {src: docs/*.md, dst: /usr/share/doc/drover/docs/}
  - {src: LICENSE, dst: /usr/share/doc/drover/LICENSE}
