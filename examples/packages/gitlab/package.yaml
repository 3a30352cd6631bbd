# From 17.5, GitLab has required stops at x.2, x.5, x.8 and x.11: https://docs.gitlab.com/update/upgrade_paths
# These are the chart's versions. Its major is GitLab's less nine, and its minor is the same: chart 8.5 is GitLab 17.5.
source: {helm: {repo: "https://charts.gitlab.io", chart: gitlab}}
upgrade:
  step: direct
  stops: ["8.5", "8.8", "8.11", "9.2", "9.5", "9.8", "9.11", "10.2", "10.5", "10.8", "10.11"]
  downgrade: never
  # Background migrations must finish between stops, and Rungs cannot see them. Set this to what yours take.
  soak: 24h
versions:
  # Older releases have stops of their own. Add them above before lifting this.
  "*": {from: ">=8.3"}
