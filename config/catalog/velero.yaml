description: Backs up and restores cluster resources and volumes
url: https://velero.io
source: {helm: {repo: https://vmware-tanzu.github.io/helm-charts, chart: velero}}
upgrade:
  rulesOn: appVersion
  step: minor
versions:
  "1.13":
    tested: {kubernetes: "1.26 - 1.28"}
  "1.14":
    tested: {kubernetes: "1.27 - 1.29"}
    notes: The CSI plugin is now built in. Remove it from `initContainers`, or the server does not start.
    url: https://github.com/vmware-tanzu/helm-charts/blob/velero-12.2.6/charts/velero/README.md#upgrading-to-700
  "1.15":
    tested: {kubernetes: "1.28 - 1.31"}
  "1.16":
    tested: {kubernetes: "1.31 - 1.33"}
  "1.17":
    tested: {kubernetes: "1.31 - 1.34"}
    notes: If the uploader type is restic, change it to kopia.
    url: https://velero.io/docs/v1.17/upgrade-to-1.17/
  "1.18":
    tested: {kubernetes: "1.33 - 1.35"}
detect:
  charts: [velero]
  images: [docker.io/velero/velero]
  crds: [backups.velero.io]
install:
  namespace: velero
  # The chart's default locations have no provider or bucket, and the API server rejects them.
  parameters: {backupsEnabled: false, snapshotsEnabled: false}
  notes: To take backups, add a provider plugin to `initContainers`, set `configuration.backupStorageLocation`, and set `backupsEnabled` to true.
releases:
  - {version: 6.7.0, appVersion: 1.13.2}
  - {version: 7.2.2, appVersion: 1.14.1}
  - {version: 8.7.2, appVersion: 1.15.2}
  - {version: 10.1.3, appVersion: 1.16.2}
  - {version: 11.4.0, appVersion: 1.17.1}
  - {version: 12.2.6, appVersion: 1.18.2}
references:
  upgrade.step: https://velero.io/docs/v1.18/upgrade-to-1.18/
  versions.tested: https://github.com/vmware-tanzu/velero/blob/main/README.md#velero-compatibility-matrix
edges:
  - {from: 8.7.2, to: 10.1.3, how: walked, kubernetes: "1.34"}
  - {from: 10.1.3, to: 11.4.0, how: walked, kubernetes: "1.34"}
  - {from: 11.4.0, to: 12.2.6, how: walked, kubernetes: "1.34"}
