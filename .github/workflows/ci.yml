# Checked with actionlint, and never run on GitHub. See docs/contributing.md.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      vagrant:
        description: Also run the scenarios against real RKE2, on virtual machines
        type: boolean
        default: false
      scenarios:
        description: Which of them, as a regular expression; empty runs all
        type: string
        default: ^TestConverge

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    name: ${{ matrix.command }}
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, make test-dist]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The lab builds its nodes from the machine's own release, and has run only on Debian 12. The container gives it that,
    # with root, Go on PATH and no AppArmor profile of its own. Overlays cannot keep their files on Docker's overlay, hence /tmp.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --volume /tmp
    env:
      CI: "true"
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # Go derives the version from the tags
          persist-credentials: false
      - name: Let root use the runner's checkout
        run: git config --global --add safe.directory '*'
      # SeaweedFS, which the S3 scenarios need, comes only from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install what checks the packages
        if: matrix.command == 'make test-dist'
        run: apt-get -qq update && apt-get -qq install --no-install-recommends bash-completion fish groff-base man-db rpm zsh
      - run: ${{ matrix.command }}

  # Not in a container: there the nodes could get no cgroup controllers.
  real:
    name: make test-real
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    env:
      CI: "true"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The nodes cannot load modules. sudo replaces PATH, and would lose Go.
      - run: sudo modprobe --all br_netfilter overlay vxlan
      - run: sudo --preserve-env systemd-run --scope -p Delegate=yes env "PATH=$PATH" make test-real

  vagrant:
    name: make e2e-vagrant
    if: inputs.vagrant
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    env:
      CI: "true"
      RUN: ${{ inputs.scenarios }}
      VAGRANT_DEFAULT_PROVIDER: libvirt
      # A runner has at most 16 GB for all machines of a scenario.
      # A server needs 3,044 MiB beyond what its kernel keeps.
      DROVER_SERVER_MEMORY: "3584"
      DROVER_AGENT_MEMORY: "1536"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: 1.26.x
      # Ubuntu 24.04 has no package of Vagrant.
      - name: Install libvirt and Vagrant
        run: |
          test -c /dev/kvm || { echo 'This runner has no KVM.' >&2; exit 1; }
          key=/etc/apt/keyrings/hashicorp.asc
          sudo curl --fail --silent --show-error --output "$key" https://apt.releases.hashicorp.com/gpg
          sudo tee /etc/apt/sources.list.d/hashicorp.list <<<"deb [signed-by=$key] https://apt.releases.hashicorp.com noble main"
          sudo apt-get -qq update
          sudo apt-get -qq install dnsmasq-base libvirt-daemon-system libvirt-dev qemu-system-x86 qemu-utils vagrant
          sudo usermod --append --groups kvm,libvirt "$USER"
          vagrant plugin install vagrant-libvirt
      # Only a new session has the new groups. sudo replaces PATH, and would lose Go.
      - run: sudo --preserve-env --user "$USER" env "PATH=$PATH" make e2e-vagrant
