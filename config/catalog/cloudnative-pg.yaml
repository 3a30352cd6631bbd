description: The operator that runs PostgreSQL clusters
url: https://cloudnative-pg.io
source: {helm: {repo: https://cloudnative-pg.github.io/charts, chart: cloudnative-pg}}
upgrade:
  rulesOn: appVersion
  step: minor
checks:
  - name: no-rolling-update-in-progress
    when: before
    objects: {kind: Cluster.postgresql.cnpg.io}
    expression: >-
      objects.all(c, !(c.?status.?phase.orValue("") in ["Upgrading cluster", "Cluster upgrade delayed",
      "Online upgrade in progress", "Switchover in progress", "Waiting for user action"]))
    message: The step starts once every database has finished its rolling update. A supervised one needs a manual switchover.
versions:
  "*":
    notes: >-
      By default, each operator upgrade restarts every database, with a switchover. `CLUSTERS_ROLLOUT_DELAY` staggers
      the restarts.
    url: https://github.com/cloudnative-pg/cloudnative-pg/blob/v1.31.0/docs/src/installation_upgrade.md#upgrades
  "1.23":
    tested: {kubernetes: "1.27 - 1.29"}
  "1.24":
    tested: {kubernetes: "1.28 - 1.31"}
  "1.25":
    tested: {kubernetes: "1.29 - 1.32"}
  "1.26":
    tested: {kubernetes: "1.30 - 1.33"}
  "1.27":
    tested: {kubernetes: "1.31 - 1.33"}
  "1.28":
    tested: {kubernetes: "1.32 - 1.35"}
  "1.29":
    tested: {kubernetes: "1.33 - 1.35"}
  "1.30":
    tested: {kubernetes: "1.34 - 1.36"}
  "1.31":
    tested: {kubernetes: "1.35 - 1.37"}
    notes: >-
      Every database restarts once, even with in-place updates. Instance Pods no longer mount the service account token
      automatically, and online snapshot backups omit the WAL volume.
    url: https://github.com/cloudnative-pg/cloudnative-pg/blob/v1.31.0/docs/src/installation_upgrade.md#upgrading-to-1310
detect:
  charts: [cloudnative-pg]
  images: [ghcr.io/cloudnative-pg/cloudnative-pg]
  crds: [clusters.postgresql.cnpg.io]
install:
  namespace: cnpg-system
releases:
  - {version: 0.21.6, appVersion: 1.23.3}
  - {version: 0.22.1, appVersion: 1.24.1}
  - {version: 0.23.2, appVersion: 1.25.1}
  - {version: 0.25.0, appVersion: 1.26.1}
  - {version: 0.26.1, appVersion: 1.27.1}
  - {version: 0.27.1, appVersion: 1.28.1}
  - {version: 0.28.3, appVersion: 1.29.1}
  - {version: 0.29.2, appVersion: 1.30.2}
  - {version: 0.30.0, appVersion: 1.31.0}
references:
  upgrade.step: https://github.com/cloudnative-pg/cloudnative-pg/blob/v1.31.0/docs/src/installation_upgrade.md#compatibility-among-versions
  checks: https://github.com/cloudnative-pg/cloudnative-pg/blob/v1.31.0/docs/src/installation_upgrade.md#upgrades
  versions.tested: https://github.com/cloudnative-pg/cloudnative-pg/blob/v1.31.0/docs/src/supported_releases.md
edges:
  - {from: 0.27.1, to: 0.28.3, how: walked, kubernetes: "1.34"}
  - {from: 0.28.3, to: 0.29.2, how: walked, kubernetes: "1.34"}
  - {from: 0.29.2, to: 0.30.0, how: walked, kubernetes: "1.34"}
