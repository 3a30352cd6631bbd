description: File sharing and collaboration
url: https://nextcloud.com
source: {helm: {repo: https://nextcloud.github.io/helm/, chart: nextcloud}}
upgrade:
  rulesOn: appVersion
  step: major
versions:
  "*":
    notes: >-
      Back up the database and the data volume first. If your values set `image.tag`, the chart's version does not
      select the server's.
    url: https://github.com/nextcloud/helm/blob/nextcloud-9.4.7/charts/nextcloud/README.md#upgrades
  "31":
    notes: >-
      Chart 7 upgrades the bundled PostgreSQL to 17, which needs a data migration. Chart 8 renames `cronjob.command` to
      `cronjob.sidecar.command`.
    url: https://github.com/nextcloud/helm/blob/nextcloud-9.4.7/charts/nextcloud/CHANGELOG.md
  "33":
    notes: Chart 9 moves `metrics.serviceMonitor` and `metrics.rules` under `prometheus`.
    url: https://github.com/nextcloud/helm/blob/nextcloud-9.4.7/charts/nextcloud/CHANGELOG.md
detect:
  charts: [nextcloud]
  images: [docker.io/library/nextcloud]
install:
  namespace: nextcloud
  notes: Set `nextcloud.host`, the administrator's password and `persistence.enabled` before you commit.
releases:
  - {version: 5.5.6, appVersion: 29.0.6}
  - {version: 6.6.10, appVersion: 30.0.10}
  - {version: 8.0.3, appVersion: 31.0.9}
  - {version: 8.9.1, appVersion: 32.0.6}
  - {version: 9.1.4, appVersion: 33.0.5}
  - {version: 9.3.0, appVersion: 34.0.4}
  - {version: 9.4.7, appVersion: 35.0.4}
references:
  upgrade.step: https://github.com/nextcloud/helm/blob/nextcloud-9.4.7/charts/nextcloud/README.md#upgrades
edges:
  - {from: 8.9.1, to: 9.1.4, how: walked, kubernetes: "1.34"}
  - {from: 9.1.4, to: 9.3.0, how: walked, kubernetes: "1.34"}
  - {from: 9.3.0, to: 9.4.7, how: walked, kubernetes: "1.34"}
