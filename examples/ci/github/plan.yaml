# Copy to .github/workflows/. Set the repository variables RUNGS_SOURCE (owner/name of your copy of Rungs' source) and
# RUNGS_REF (a commit of it).
name: Rungs plan

# Never pull_request_target: that would render a fork's files in a job that holds a token that can write.
on: pull_request

permissions:
  contents: read
  pull-requests: write # GitHub lowers this to read for a fork.

concurrency:
  group: rungs-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          path: fleet
          fetch-depth: 0 # Brings the status branch, so that the plan needs no token to read it.
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.RUNGS_SOURCE }}
          ref: ${{ vars.RUNGS_REF }}
          path: rungs
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - name: Build Rungs
        working-directory: rungs
        run: npm ci && npm run build
      - name: Plan
        env:
          # A fork's plan is only in the job's summary. Its job is given no token.
          RUNGS_COMMENT: ${{ github.event.pull_request.head.repo.full_name == github.repository }}
          RUNGS_FORGE_TOKEN: ${{ github.event.pull_request.head.repo.full_name == github.repository && github.token || '' }}
        # The checkout is the merge commit, so its first parent is the target branch.
        run: node rungs/dist/rungs.js plan fleet --base HEAD^1 --rehearse -o markdown >> "$GITHUB_STEP_SUMMARY"
