# A merge request is planned, its merge applies that very plan, and each night checks for drift and proves a backup.
#
# It needs:
# - a runner with the tag drover, which reaches the hosts and has make, curl, jq and the drover that the Makefile pins;
# - variables of the type File: ANSIBLE_PRIVATE_KEY_FILE, SSH_KNOWN_HOSTS and BACKUP_PASSPHRASE, and
#   ANSIBLE_VAULT_PASSWORD_FILE if anything is encrypted;
# - the masked variable READ_API_TOKEN, an access token with the scope read_api;
# - a pipeline schedule, and a blank host in [[.Drill.Dir]]/hosts.yml.
#
# The jobs call drover itself, since make hides its exit codes. --skip-tags client leaves out the admin kubeconfig,
# which a fresh checkout always lacks.
stages: [plan, apply, nightly]

default:
  tags: [drover]
  before_script:
    - export ANSIBLE_SSH_EXTRA_ARGS="-o StrictHostKeyChecking=yes -o UserKnownHostsFile=${SSH_KNOWN_HOSTS:?}"
    - make check-version

variables:
  # Unless it is named, an ansible.cfg is not read in a folder that anyone can write to, as a runner's may be.
  ANSIBLE_CONFIG: ansible.cfg

.plan:
  stage: plan
  rules:
    # A plan logs in to the hosts as root, so a fork gets none.
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  script:
    - drover validate --strict
    - drover plan --skip-tags client --out plan.json
  artifacts:
    paths: [plan.json]
    expire_in: 30 days

.apply:
  stage: apply
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment: $CLUSTER
  resource_group: drover-$CLUSTER
  script:
    - |
      # curl keeps this header from another host, to which an artifact's address may lead on.
      api() { printf 'Authorization: Bearer %s\n' "${READ_API_TOKEN:?}" | curl -fsSL -H @- "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$1"; }
      first() { jq -er --arg job "plan-$CLUSTER" "$1" || { echo "$2" >&2; return 1; }; }
      request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" |
        first 'map(select(.state == "merged"))[0].iid' 'This commit came from no merge request, so nobody has seen its plan.') || exit 1
      pipeline=$(api "merge_requests/$request" | first .head_pipeline.id "The merge request $request has no pipeline.") || exit 1
      job=$(api "pipelines/$pipeline/jobs?scope=success&per_page=100" |
        first "map(select(.name == \$job))[0].id" "The merge request $request has no plan for $CLUSTER.") || exit 1
      api "jobs/$job/artifacts/plan.json" >plan.json
    - drover converge --plan plan.json

.nightly:
  stage: nightly
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"

.drift:
  extends: .nightly
  resource_group: drover-$CLUSTER
  script:
    - drover plan --skip-tags client --detailed-exitcode

.snapshot:
  extends: .nightly
  resource_group: drover-$CLUSTER
  script:
    - drover snapshot save --name nightly --out backups/nightly.tar.gz.age --passphrase-file "${BACKUP_PASSPHRASE:?}"
  artifacts:
    paths: [backups/nightly.tar.gz.age]
    expire_in: 30 days

.drill:
  extends: .nightly
  resource_group: drover-drill
  variables:
    ANSIBLE_INVENTORY: [[.Drill.Sources]]
  script:
    - drover snapshot drill --from backups/nightly.tar.gz.age --passphrase-file "${BACKUP_PASSPHRASE:?}" --confirm drill:blank --junit drill.xml
  artifacts:
    when: always
    reports:
      junit: drill.xml
[[- $before := ""]]
[[- range .Clusters]]

.cluster-[[.Name]]:
  variables:
    CLUSTER: "[[.Name]]"
    ANSIBLE_INVENTORY: [[.Sources]]
plan-[[.Name]]:
  extends: [.plan, .cluster-[[.Name]]]
apply-[[.Name]]:
  extends: [.apply, .cluster-[[.Name]]]
[[- with $before]]
  needs: [apply-[[.]]]
[[- end]]
drift-[[.Name]]:
  extends: [.drift, .cluster-[[.Name]]]
snapshot-[[.Name]]:
  extends: [.snapshot, .cluster-[[.Name]]]
drill-[[.Name]]:
  extends: .drill
  needs: [snapshot-[[.Name]]]
[[- $before = .Name]]
[[- end]]
