description: Networking, network policy and observability with eBPF
url: https://cilium.io
source: {helm: {repo: https://helm.cilium.io, chart: cilium}}
upgrade:
  step: minor
  latestPatchFirst: true
versions:
  "*":
    notes: >-
      Upstream requires its pre-flight check before an upgrade. Set `upgradeCompatibility` to the minor that was first
      installed, to keep that version's defaults.
    url: https://docs.cilium.io/en/stable/operations/upgrade/
  "1.14":
    tested: {kubernetes: "1.19 - 1.27"}
  "1.15":
    tested: {kubernetes: "1.26 - 1.29"}
  "1.16":
    tested: {kubernetes: "1.27 - 1.30"}
    notes: >-
      Envoy moves to a DaemonSet of its own, which adds a Pod to each node, unless `upgradeCompatibility` is 1.15 or
      older.
    url: https://docs.cilium.io/en/v1.16/operations/upgrade/
  "1.17":
    tested: {kubernetes: "1.29 - 1.32"}
    notes: The Consul backend and the `policy.cilium.io/proxy-visibility` annotation are removed.
    url: https://docs.cilium.io/en/v1.17/operations/upgrade/
  "1.18":
    tested: {kubernetes: "1.30 - 1.33"}
    notes: >-
      Nodes need Linux 5.10 or newer. IPsec clusters have extra upgrade steps. In ENI mode, `enableIPv4Masquerade` now
      defaults to false.
    url: https://docs.cilium.io/en/v1.18/operations/upgrade/
  "1.19":
    tested: {kubernetes: "1.31 - 1.34"}
    notes: >-
      First replace each CiliumBGPPeeringPolicy with the v2 BGP resources, and remove `fromRequires` and `toRequires`
      from policies. In a Cluster Mesh, policies now select only the local cluster by default. Mutual authentication
      needs `authentication.enabled`.
    url: https://docs.cilium.io/en/v1.19/operations/upgrade/
  "1.20":
    tested: {kubernetes: "1.33 - 1.36"}
    notes: >-
      First remove `kafka`, `l7` and `l7proto` rules from policies. Gateway API support needs Gateway API 1.6.1; with
      existing TLSRoutes, back them up and install the experimental TLSRoute CRD.
    url: https://docs.cilium.io/en/v1.20/operations/upgrade/
detect:
  charts: [cilium]
  images: [quay.io/cilium/cilium]
  crds: [ciliumnetworkpolicies.cilium.io]
  labels: {k8s-app: cilium}
install:
  namespace: kube-system
releases:
  - {version: 1.14.19}
  - {version: 1.15.19}
  - {version: 1.16.19}
  - {version: 1.17.18}
  - {version: 1.18.18}
  - {version: 1.19.12}
  - {version: 1.20.6}
references:
  upgrade.step: https://docs.cilium.io/en/stable/operations/upgrade/
  upgrade.latestPatchFirst: https://docs.cilium.io/en/stable/operations/upgrade/
  versions.tested: https://docs.cilium.io/en/stable/network/kubernetes/requirements/
edges:
  - {from: 1.17.18, to: 1.18.18, how: walked, kubernetes: "1.34"}
  - {from: 1.18.18, to: 1.19.12, how: walked, kubernetes: "1.34"}
  - {from: 1.19.12, to: 1.20.6, how: walked, kubernetes: "1.34"}
