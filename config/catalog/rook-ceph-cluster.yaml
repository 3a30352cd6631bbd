description: A Ceph storage cluster that the Rook operator runs
url: https://rook.io
source: {helm: {repo: https://charts.rook.io/release, chart: rook-ceph-cluster}}
upgrade:
  step: minor
  lockstep: [rook-ceph, rook-ceph-cluster]
health:
  # Rook itself continues an upgrade in HEALTH_WARN.
  - kind: CephCluster.ceph.rook.io
    ready: status.phase in ["Ready", "Connected"] && status.ceph.health in ["HEALTH_OK", "HEALTH_WARN"]
versions:
  "1.14":
    tested: {kubernetes: "1.25 - 1.29"}
  "~1.14.2":
    tested: {kubernetes: "1.25 - 1.30"}
  "1.15":
    tested: {kubernetes: "1.26 - 1.31"}
  "1.16":
    tested: {kubernetes: "1.27 - 1.32"}
  "1.17":
    tested: {kubernetes: "1.28 - 1.32"}
  "~1.17.2":
    tested: {kubernetes: "1.28 - 1.33"}
  "1.18":
    tested: {kubernetes: "1.29 - 1.33"}
    notes: >-
      The StorageClasses gain two `controller-publish-secret` parameters, and parameters are immutable. List the
      StorageClasses under `replace`, or remove the new parameters.
    url: https://rook.io/docs/rook/v1.18/Upgrade/rook-upgrade/
  "~1.18.3":
    tested: {kubernetes: "1.29 - 1.34"}
  "1.19":
    tested: {kubernetes: "1.30 - 1.35"}
    notes: >-
      The Ceph image moves from `cephClusterSpec.cephVersion` to `cephImage`. Remove the old key from your values.
    url: https://rook.io/docs/rook/v1.19/Upgrade/rook-upgrade/
  "1.20":
    tested: {kubernetes: "1.31 - 1.36"}
  "~1.20.8":
    tested: {kubernetes: "1.31 - 1.37"}
  "1.21":
    tested: {kubernetes: "1.32 - 1.37"}
    notes: >-
      Ceph's msgr2 protocol is required by default, and needs Linux 5.11. On older kernels, set
      `cephClusterSpec.network.connections.requireMsgr2` to false.
    url: https://rook.io/docs/rook/v1.21/Upgrade/rook-upgrade/
  "1.21.x":
    notes: The RBD StorageClass gains secret parameters again. List it under `replace`, or keep your old parameters.
    url: https://github.com/rook/rook/blob/v1.21.5/deploy/charts/rook-ceph-cluster/values.yaml
detect:
  charts: [rook-ceph-cluster]
install:
  namespace: rook-ceph
  dependsOn: [rook-ceph]
  notes: By default, Ceph formats every empty device on every node. Restrict that under `cephClusterSpec.storage` before you commit.
releases:
  - {version: 1.14.12}
  - {version: 1.15.9}
  - {version: 1.16.9}
  - {version: 1.17.9}
  - {version: 1.18.11}
  - {version: 1.19.12}
  - {version: 1.20.11}
  - {version: 1.21.5}
references:
  upgrade.step: https://rook.io/docs/rook/v1.21/Upgrade/rook-upgrade/
  upgrade.lockstep: https://rook.io/docs/rook/v1.21/Upgrade/rook-upgrade/#helm
  health: https://rook.io/docs/rook/v1.21/Upgrade/ceph-upgrade/
  versions.tested: https://rook.io/docs/rook/v1.21/Getting-Started/Prerequisites/prerequisites/
edges:
  - {from: 1.18.11, to: 1.19.12, how: walked, kubernetes: "1.34"}
  - {from: 1.19.12, to: 1.20.11, how: walked, kubernetes: "1.34"}
  - {from: 1.20.11, to: 1.21.5, how: rendered}
