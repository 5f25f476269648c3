version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    # Imports run one way; docs/architecture.md has the layers. Go itself keeps cmd/drover/internal to cmd.
    depguard:
      rules:
        planners-know-no-ssh-or-shell:
          files: ["${base-path}/tasks/**", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/drover-rke2/drover/internal/remote
            - pkg: github.com/drover-rke2/drover/internal/shell
            - pkg: github.com/drover-rke2/drover/internal/contract
            - pkg: github.com/drover-rke2/drover/inventory
        shared-steps-know-no-operation:
          files: ["${base-path}/tasks/plan/**", "${base-path}/tasks/roll/**", "${base-path}/tasks/provision/**"]
          list-mode: lax
          allow:
            - github.com/drover-rke2/drover/tasks/plan
            - github.com/drover-rke2/drover/tasks/roll
          deny:
            - pkg: github.com/drover-rke2/drover/tasks
        internal-is-below-tasks:
          files: ["${base-path}/internal/**"]
          list-mode: lax
          deny:
            - pkg: github.com/drover-rke2/drover/tasks
        rules-and-observing-do-not-act:
          files: ["${base-path}/internal/**", "!${base-path}/internal/action/**"]
          list-mode: lax
          deny:
            - pkg: github.com/drover-rke2/drover/internal/action
        actions-know-no-rules:
          files: ["${base-path}/internal/action/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/drover-rke2/drover/internal/cluster/identity
          deny:
            - pkg: github.com/drover-rke2/drover/internal/cluster
        inventory-and-engine-are-lowest:
          files: ["${base-path}/inventory/**", "${base-path}/engine/**"]
          list-mode: lax
          allow:
            - github.com/drover-rke2/drover/internal/pick
            - github.com/drover-rke2/drover/internal/shlex
            - github.com/drover-rke2/drover/internal/textfile
            - github.com/drover-rke2/drover/internal/words
          deny:
            - pkg: github.com/drover-rke2/drover/internal
            - pkg: github.com/drover-rke2/drover/tasks
        plumbing-stands-alone:
          files: ["**/internal/{pick,shlex,textfile,words}/**"]
          list-mode: lax
          deny:
            - pkg: github.com/drover-rke2/drover/internal
            - pkg: github.com/drover-rke2/drover/inventory
            - pkg: github.com/drover-rke2/drover/engine
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    lll:
      line-length: 140
    staticcheck:
      # ST1005: errors are written for operators, in sentences that name the next step.
      checks: [all, -ST1005]
  exclusions:
    presets:
      - std-error-handling
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
