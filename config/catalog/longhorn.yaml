description: Replicated block storage
url: https://longhorn.io
source: {helm: {repo: https://charts.longhorn.io, chart: longhorn}}
upgrade:
  step: minor
  downgrade: never
checks:
  - name: no-faulted-volumes
    when: before
    objects: {kind: Volume.longhorn.io}
    expression: objects.all(v, v.?status.?robustness.orValue("") != "faulted")
    message: Repair or delete faulted volumes first. An upgrade can delete their replicas.
  - name: no-failed-backing-images
    when: before
    objects: {kind: BackingImage.longhorn.io}
    # Longhorn restores a failed copy from a ready one, so an image has failed only when every copy has.
    expression: >-
      objects.all(image, cel.bind(files, dyn(image.?status.?diskFileStatusMap.orValue(null)),
      files == null || size(files) == 0 || files.exists(disk, files[disk].?state.orValue("") != "failed")))
    message: Repair or delete failed backing images first.
versions:
  "*":
    notes: >-
      Take a system backup first. Afterwards, upgrade the engines of existing volumes, unless Longhorn is set to do so
      automatically.
    url: https://longhorn.io/docs/1.13.1/deploy/upgrade/
  "1.6":
    tested: {kubernetes: "1.26 - 1.28"}
  "~1.6.4":
    tested: {kubernetes: "1.29 - 1.31"}
  "1.7":
    tested: {kubernetes: "1.26 - 1.28"}
  "~1.7.1":
    tested: {kubernetes: "1.27 - 1.30"}
  "~1.7.3":
    tested: {kubernetes: "1.30 - 1.32"}
  "1.8":
    tested: {kubernetes: "1.29 - 1.31"}
  "~1.8.1":
    tested: {kubernetes: "1.30 - 1.32"}
  "~1.8.2":
    tested: {kubernetes: "1.31 - 1.33"}
  "1.9":
    tested: {kubernetes: "1.30 - 1.33"}
  "~1.9.2":
    tested: {kubernetes: "1.31 - 1.33"}
  "1.10":
    tested: {kubernetes: "1.30 - 1.33"}
  "1.11":
    tested: {kubernetes: "1.32 - 1.35"}
  "~1.11.3":
    tested: {kubernetes: "1.34 - 1.36"}
  "1.12":
    tested: {kubernetes: "1.33 - 1.36"}
  "~1.12.2":
    tested: {kubernetes: "1.34 - 1.37"}
  "1.13":
    tested: {kubernetes: "1.34 - 1.36"}
  "1.7.3":
    notes: Non-root users can be denied access to RWX volumes. The share manager's image v1.7.3-hotfix-1 corrects it.
    url: https://longhorn.io/docs/archives/1.7.3/important-notes/
  "1.9.0":
    avoid: Recurring jobs fail without a hotfix image.
    url: https://longhorn.io/docs/archives/1.9.0/important-notes/
  "1.10.x":
    notes: >-
      The v1beta1 API is removed. Rungs migrates the stored objects; with another installer, migrate them on 1.9 first.
    url: https://longhorn.io/docs/archives/1.10.0/important-notes/
  "1.10.0":
    avoid: The manager can crash repeatedly without a hotfix image.
    url: https://longhorn.io/docs/archives/1.10.0/important-notes/
  "1.10.1":
    avoid: The manager can crash, and volume migrations can hang, without a hotfix image.
    url: https://longhorn.io/docs/archives/1.10.1/important-notes/
  "1.10.2":
    notes: >-
      Backing image uploads can fail behind an HTTP proxy. The backing image manager's image v1.10.2-hotfix-1 corrects
      it.
    url: https://longhorn.io/docs/archives/1.10.2/important-notes/
  "1.11.0":
    avoid: The instance manager leaks connections without a hotfix image.
    url: https://longhorn.io/docs/1.11.0/important-notes/
  "1.13.x":
    notes: >-
      A new Deployment, the global manager, must be able to schedule a Pod. Review its tolerations and node selector.
    url: https://longhorn.io/docs/1.13.1/deploy/upgrade/longhorn-manager/
  ">=1.8":
    requires: {kubernetes: ">=1.25"}
  ">=1.13":
    requires: {kubernetes: ">=1.34"}
detect:
  charts: [longhorn]
  images: [docker.io/longhornio/longhorn-manager]
  crds: [volumes.longhorn.io]
  labels: {app: longhorn-manager}
install:
  namespace: longhorn-system
releases:
  - {version: 1.6.4}
  - {version: 1.7.3}
  - {version: 1.8.2}
  - {version: 1.9.2}
  - {version: 1.10.5}
  - {version: 1.11.3}
  - {version: 1.12.2}
  - {version: 1.13.1}
references:
  upgrade.step: https://longhorn.io/docs/1.13.1/deploy/upgrade/
  upgrade.downgrade: https://longhorn.io/docs/1.13.1/deploy/upgrade/
  checks: https://longhorn.io/docs/1.13.1/deploy/upgrade/#manual-checks-before-upgrade
  versions.requires: https://github.com/longhorn/longhorn/blob/v1.13.1/chart/Chart.yaml
  versions.tested: https://longhorn.io/docs/1.13.1/best-practices/#kubernetes-version
edges:
  - {from: 1.10.5, to: 1.11.3, how: walked, kubernetes: "1.34"}
  - {from: 1.11.3, to: 1.12.2, how: walked, kubernetes: "1.34"}
  - {from: 1.12.2, to: 1.13.1, how: walked, kubernetes: "1.34"}
