- id: rungs-lint
  name: rungs lint
  description: Checks parameter files, packages and selectors. Needs no cluster and no network.
  entry: rungs lint
  language: node
  # One file can break another's app, so the whole repository is checked.
  pass_filenames: false
  always_run: true
