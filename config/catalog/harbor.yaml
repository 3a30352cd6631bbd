description: A registry for container images and other OCI artifacts
url: https://goharbor.io
source: {helm: {repo: https://helm.goharbor.io, chart: harbor}}
upgrade:
  rulesOn: appVersion
  step: minor
  maxJump: 2
  downgrade: never
versions:
  "*":
    notes: >-
      Back up the database first. Harbor is unavailable while its schema is migrated, and the migration cannot be
      reversed.
    url: https://github.com/goharbor/harbor-helm/blob/v1.20.0/docs/Upgrade.md
detect:
  charts: [harbor]
  images: [docker.io/goharbor/harbor-core]
install:
  namespace: harbor
  notes: Set `externalURL`, `expose` and the administrator's password before you commit.
releases:
  - {version: 1.14.3, appVersion: 2.10.3}
  - {version: 1.15.2, appVersion: 2.11.2}
  - {version: 1.16.4, appVersion: 2.12.4}
  - {version: 1.17.4, appVersion: 2.13.4}
  - {version: 1.18.6, appVersion: 2.14.6}
  - {version: 1.19.5, appVersion: 2.15.5}
  - {version: 1.20.0, appVersion: 2.16.0}
references:
  upgrade.step: https://github.com/goharbor/website/blob/release-2.16.0/docs/administration/upgrade/_index.md
  upgrade.maxJump: https://github.com/goharbor/website/blob/release-2.16.0/docs/administration/upgrade/_index.md
  upgrade.downgrade: https://github.com/goharbor/harbor-helm/blob/v1.20.0/docs/Upgrade.md
edges:
  - {from: 1.17.4, to: 1.19.5, how: walked, kubernetes: "1.34"}
  - {from: 1.19.5, to: 1.20.0, how: walked, kubernetes: "1.34"}
