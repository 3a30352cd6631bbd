description: Networking and network policy, installed by the Tigera operator
url: https://docs.tigera.io/calico/latest/about/
source: {helm: {repo: https://docs.tigera.io/calico/charts, chart: tigera-operator}}
upgrade:
  step: minor
  maxJump: 2
versions:
  "*":
    notes: Do not use an older calicoctl after the upgrade. If `manageCRDs` is false, apply the new CRDs first.
    url: https://docs.tigera.io/calico/latest/operations/upgrading/kubernetes-upgrade
  "3.29":
    tested: {kubernetes: "1.29 - 1.32"}
  "3.30":
    tested: {kubernetes: "1.31 - 1.35"}
  "3.31":
    tested: {kubernetes: "1.32 - 1.35"}
  "3.32":
    tested: {kubernetes: "1.34 - 1.36"}
  "3.33":
    tested: {kubernetes: "1.35 - 1.37"}
detect:
  charts: [tigera-operator]
  images: [docker.io/calico/node, quay.io/calico/node]
install:
  namespace: tigera-operator
  notes: The chart has no CRDs. On a new cluster, install the crd.projectcalico.org.v1 chart first.
releases:
  - {version: 3.29.7}
  - {version: 3.30.7}
  - {version: 3.31.7}
  - {version: 3.32.4}
  - {version: 3.33.1}
references:
  upgrade.step: https://docs.tigera.io/calico/latest/operations/upgrading/kubernetes-upgrade
  upgrade.maxJump: https://docs.tigera.io/calico/latest/operations/upgrading/kubernetes-upgrade
  versions.tested: https://docs.tigera.io/calico/latest/getting-started/kubernetes/requirements
edges:
  - {from: 3.32.4, to: 3.33.1, how: rendered}
