# A pull request is planned, its merge applies that very plan, and each night checks for drift and proves a backup.
#
# It needs:
# - a runner with the label drover, which reaches the hosts and has make and the drover that the Makefile pins;
# - the secrets SSH_PRIVATE_KEY, SSH_KNOWN_HOSTS and BACKUP_PASSPHRASE, and VAULT_PASSWORD if anything is encrypted;
# - a blank host in [[.Drill.Dir]]/hosts.yml.
#
# The steps call drover itself, since make hides its exit codes. --skip-tags client leaves out the admin kubeconfig,
# which a fresh checkout always lacks.
[[- define "job"]]
    runs-on: [self-hosted, drover]
    strategy:
      fail-fast: [[.]]
      max-parallel: 1
      matrix:
        include:
[[- end]]
[[- define "start"]]
[[- range .Clusters]]
          - {cluster: "[[.Name]]", inventory: "[[.Sources]]"}
[[- end]]
    env:
      ANSIBLE_CONFIG: ansible.cfg
      ANSIBLE_INVENTORY: ${{ matrix.inventory }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Put the secrets into files that end with the job
        env:
          SSH_PRIVATE_KEY: ${{ secrets.SSH_PRIVATE_KEY }}
          SSH_KNOWN_HOSTS: ${{ secrets.SSH_KNOWN_HOSTS }}
          VAULT_PASSWORD: ${{ secrets.VAULT_PASSWORD }}
        run: |
          umask 077
          printf '%s\n' "${SSH_PRIVATE_KEY:?}" >"$RUNNER_TEMP/key"
          printf '%s\n' "${SSH_KNOWN_HOSTS:?}" >"$RUNNER_TEMP/known_hosts"
          printf '%s\n' "$VAULT_PASSWORD" >"$RUNNER_TEMP/vault"
          {
            echo "ANSIBLE_PRIVATE_KEY_FILE=$RUNNER_TEMP/key"
            echo "ANSIBLE_SSH_EXTRA_ARGS=-o StrictHostKeyChecking=yes -o UserKnownHostsFile=$RUNNER_TEMP/known_hosts"
            echo "ANSIBLE_VAULT_PASSWORD_FILE=${VAULT_PASSWORD:+$RUNNER_TEMP/vault}"
          } >>"$GITHUB_ENV"
      - id: version
        run: make check-version
[[- end]]
name: drover

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  plan:
    # A plan logs in to the hosts as root, so a fork gets none.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
[[- template "job" false]][[template "start" .]]
      - run: drover validate --strict
      - run: drover plan --skip-tags client --out plan.json -o markdown >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: plan-${{ matrix.cluster }}
          path: plan.json
          overwrite: true

  apply:
    if: github.event_name == 'push'
    # Give the environment required reviewers, and the job waits for them.
    environment: ${{ matrix.cluster }}
    concurrency: drover-${{ matrix.cluster }}
    permissions:
      actions: read
      contents: read
      pull-requests: read
[[- template "job" true]][[template "start" .]]
      - name: Find the run that planned the merged pull request
        id: planned
        uses: actions/github-script@v7
        with:
          script: |
            const pulls = await github.rest.repos.listPullRequestsAssociatedWithCommit({...context.repo, commit_sha: context.sha})
            const pull = pulls.data.find(pull => pull.merged_at)
            if (!pull) throw new Error('This commit came from no pull request, so nobody has seen its plan.')
            const run = await github.rest.actions.getWorkflowRun({...context.repo, run_id: context.runId})
            const runs = await github.rest.actions.listWorkflowRuns({
              ...context.repo, workflow_id: run.data.workflow_id, event: 'pull_request', head_sha: pull.head.sha, status: 'success',
            })
            if (!runs.data.total_count) throw new Error(`The last commit of #${pull.number} has no plan.`)
            return runs.data.workflow_runs[0].id
      - uses: actions/download-artifact@v4
        with:
          name: plan-${{ matrix.cluster }}
          run-id: ${{ steps.planned.outputs.result }}
          github-token: ${{ github.token }}
      - run: drover converge --plan plan.json

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    concurrency: drover-${{ matrix.cluster }}
[[- template "job" false]][[template "start" .]]
      - name: Take a snapshot
        id: snapshot
        env:
          BACKUP_PASSPHRASE: ${{ secrets.BACKUP_PASSPHRASE }}
        run: |
          umask 077
          printf '%s\n' "${BACKUP_PASSPHRASE:?}" >"$RUNNER_TEMP/passphrase"
          drover snapshot save --name nightly --out backups/nightly.tar.gz.age --passphrase-file "$RUNNER_TEMP/passphrase"
      - uses: actions/upload-artifact@v4
        with:
          name: backup-${{ matrix.cluster }}
          path: backups/nightly.tar.gz.age
          retention-days: 30
          overwrite: true
      - name: Restore it on a blank host
        env:
          ANSIBLE_INVENTORY: [[.Drill.Sources]]
        run: drover snapshot drill --from backups/nightly.tar.gz.age --passphrase-file "$RUNNER_TEMP/passphrase" --confirm drill:blank
      - name: Check for drift
        if: ${{ !cancelled() && steps.version.outcome == 'success' }}
        run: drover plan --skip-tags client --detailed-exitcode -o markdown >>"$GITHUB_STEP_SUMMARY"
