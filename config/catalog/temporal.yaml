description: A server for durable workflows
url: https://temporal.io
source: {helm: {repo: https://go.temporal.io/helm-charts, chart: temporal}}
upgrade:
  rulesOn: appVersion
  step: minor
  latestPatchFirst: true
  soak: 10m
versions:
  "*":
    notes: Update the database schema before the server when the release notes require it.
    url: https://docs.temporal.io/self-hosted-guide/upgrade-server
  "1.30":
    notes: >-
      From chart 1.0, Cassandra, Elasticsearch, Prometheus and Grafana are no longer bundled, and the persistence values
      have a new format. Move the data to an external database first.
    url: https://github.com/temporalio/helm-charts/blob/temporal-1.10.0/UPGRADING.md
detect:
  charts: [temporal]
  images: [docker.io/temporalio/server]
install:
  namespace: temporal
  notes: The chart installs no database. Set `server.config.persistence` before you commit.
releases:
  - {version: 0.44.0, appVersion: 1.24.2}
  - {version: 0.52.0, appVersion: 1.25.2}
  - {version: 0.55.0, appVersion: 1.26.2}
  - {version: 0.63.0, appVersion: 1.27.2}
  - {version: 0.67.0, appVersion: 1.28.1}
  - {version: 0.73.2, appVersion: 1.29.1}
  - {version: 1.1.1, appVersion: 1.30.3}
  - {version: 1.6.0, appVersion: 1.31.2}
  - {version: 1.9.0, appVersion: 1.32.3}
  - {version: 1.10.0, appVersion: 1.33.0}
references:
  upgrade.step: https://docs.temporal.io/self-hosted-guide/upgrade-server
  upgrade.latestPatchFirst: https://docs.temporal.io/self-hosted-guide/upgrade-server
  upgrade.soak: https://docs.temporal.io/self-hosted-guide/upgrade-server
edges:
  - {from: 1.1.1, to: 1.6.0, how: walked, kubernetes: "1.34"}
  - {from: 1.6.0, to: 1.9.0, how: walked, kubernetes: "1.34"}
  - {from: 1.9.0, to: 1.10.0, how: walked, kubernetes: "1.34"}
