description: The operator that runs Ceph storage clusters
url: https://rook.io
source: {helm: {repo: https://charts.rook.io/release, chart: rook-ceph}}
upgrade:
  step: minor
  lockstep: [rook-ceph, rook-ceph-cluster]
checks:
  - name: no-ceph-health-error
    when: before
    objects: {kind: CephCluster.ceph.rook.io}
    expression: objects.all(c, c.?status.?ceph.?health.orValue("") != "HEALTH_ERR")
    message: Resolve the errors in `ceph status` first. Rook does not update the daemons of a cluster in HEALTH_ERR.
  - name: no-ceph-update-in-progress
    when: before
    objects: {kind: CephCluster.ceph.rook.io}
    expression: objects.all(c, c.?status.?phase.orValue("") != "Progressing")
    message: The step starts once Rook has finished updating the Ceph daemons.
versions:
  "1.14":
    tested: {kubernetes: "1.25 - 1.29"}
  "~1.14.2":
    tested: {kubernetes: "1.25 - 1.30"}
  "1.15":
    tested: {kubernetes: "1.26 - 1.31"}
  "1.16":
    tested: {kubernetes: "1.27 - 1.32"}
    notes: First upgrade Ceph to v18 or newer, and finish the migration away from CSI holder Pods.
    url: https://rook.io/docs/rook/v1.16/Upgrade/rook-upgrade/
  "1.17":
    tested: {kubernetes: "1.28 - 1.32"}
    notes: >-
      Undeclared extra S3 credentials of a CephObjectStoreUser are deleted. Some ObjectBucketClaim options now need
      `ROOK_OBC_ALLOW_ADDITIONAL_CONFIG_FIELDS`.
    url: https://rook.io/docs/rook/v1.17/Upgrade/rook-upgrade/
  "~1.17.2":
    tested: {kubernetes: "1.28 - 1.33"}
  "1.18":
    tested: {kubernetes: "1.29 - 1.33"}
    notes: The Ceph CSI operator now manages the CSI drivers. Rook converts the existing settings.
    url: https://rook.io/docs/rook/v1.18/Upgrade/rook-upgrade/
  "~1.18.3":
    tested: {kubernetes: "1.29 - 1.34"}
  "1.19":
    tested: {kubernetes: "1.30 - 1.35"}
    notes: >-
      First upgrade Ceph to v19.2.0 or newer. Avoid Ceph v20.2.0, which can corrupt data when read affinity is enabled.
    url: https://rook.io/docs/rook/v1.19/Upgrade/rook-upgrade/
  "1.20":
    tested: {kubernetes: "1.31 - 1.36"}
    notes: >-
      Rook no longer deploys the CSI drivers. Install the ceph-csi-drivers chart right after this step, with your CSI
      settings, or volumes will not mount.
    url: https://rook.io/docs/rook/v1.20/Upgrade/rook-upgrade/
  "~1.20.8":
    tested: {kubernetes: "1.31 - 1.37"}
  "1.21":
    tested: {kubernetes: "1.32 - 1.37"}
    notes: >-
      Ceph's msgr2 protocol is required by default, and needs Linux 5.11. On older kernels, set
      `network.connections.requireMsgr2` to false in the CephCluster.
    url: https://rook.io/docs/rook/v1.21/Upgrade/rook-upgrade/
  ">=1.20":
    from: ">=1.19.5"
detect:
  charts: [rook-ceph]
  images: [docker.io/rook/ceph]
  crds: [cephclusters.ceph.rook.io]
install:
  namespace: rook-ceph
  notes: Volumes also need the ceph-csi-drivers chart, and a CephCluster, which rook-ceph-cluster creates.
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
  checks: https://rook.io/docs/rook/v1.21/Upgrade/health-verification/
  versions.from: https://rook.io/docs/rook/v1.20/Upgrade/rook-upgrade/#helm
  versions.tested: https://rook.io/docs/rook/v1.21/Getting-Started/Prerequisites/prerequisites/
edges:
  - {from: 1.18.11, to: 1.19.12, how: walked, kubernetes: "1.34"}
  - {from: 1.19.12, to: 1.20.11, how: walked, kubernetes: "1.34"}
  - {from: 1.20.11, to: 1.21.5, how: walked, kubernetes: "1.34"}
