# Copy into .gitlab-ci.yml, and fill in the two variables. For comments and `bump`, add the masked CI/CD variable
# RUNGS_FORGE_TOKEN: a project access token with the Developer role and the scopes api and write_repository.
#
# A fork's pipeline runs in the fork, which does not get that token. Read a fork's changes to this file before you run
# its pipeline in the parent project, as that does hand the token over.
variables:
  RUNGS_SOURCE: "" # the git URL of your copy of Rungs' source
  RUNGS_REF: "" # a commit of it

.rungs:
  image: node:26 # Add helm or kustomize if your packages need them.
  variables:
    GIT_DEPTH: "0"
  before_script:
    - git clone --quiet "$RUNGS_SOURCE" /tmp/rungs
    - (cd /tmp/rungs && git checkout --quiet "$RUNGS_REF" && npm ci && npm run build)

rungs-plan:
  extends: .rungs
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID && $RUNGS_FORGE_TOKEN
      variables:
        RUNGS_COMMENT: "true"
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    # The status is read from the target project, of which a fork has only an old copy.
    - export RUNGS_GIT_USERNAME=gitlab-ci-token RUNGS_GIT_TOKEN="$CI_JOB_TOKEN"
    - node /tmp/rungs/dist/rungs.js plan --repo "$CI_MERGE_REQUEST_PROJECT_URL.git" --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --rehearse

rungs-bump:
  extends: .rungs
  resource_group: rungs-bump
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - node /tmp/rungs/dist/rungs.js bump --repo "$CI_PROJECT_URL.git" --minor --pr
