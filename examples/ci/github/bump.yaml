# Copy to .github/workflows/. It uses the same two variables as plan.yaml.
name: Rungs bump

on:
  schedule:
    - cron: "17 5 * * 1-5"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: rungs-bump

jobs:
  bump:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          path: fleet
          fetch-depth: 0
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
      - name: Propose new versions
        env:
          # Pull requests made with the job's own token do not start workflows by themselves. Add the secret if they should.
          RUNGS_FORGE_TOKEN: ${{ secrets.RUNGS_FORGE_TOKEN || github.token }}
        run: node rungs/dist/rungs.js bump --dir fleet --minor --pr
