description: The CRDs of the Gateway API's standard channel
url: https://gateway-api.sigs.k8s.io
source:
  urls: ["https://github.com/kubernetes-sigs/gateway-api/releases/download/v{version}/standard-install.yaml"]
  versions:
    [1.0.0, 1.1.0, 1.1.1, 1.2.0, 1.2.1, 1.3.0, 1.4.0, 1.4.1, 1.5.0, 1.5.1, 1.6.0, 1.6.1, 1.6.2, 1.6.3, 1.7.0, 1.7.1]
upgrade:
  step: minor
versions:
  "*":
    notes: >-
      This is the standard channel. On a cluster with the experimental CRDs, use experimental-install.yaml in
      `source.urls`.
    url: https://gateway-api.sigs.k8s.io/guides/crd-management/
detect:
  crds: [gatewayclasses.gateway.networking.k8s.io]
  version: crd
  crdVersionKey: gateway.networking.k8s.io/bundle-version
install:
  namespace: kube-system
releases:
  - {version: 1.0.0}
  - {version: 1.1.1}
  - {version: 1.2.1}
  - {version: 1.3.0}
  - {version: 1.4.1}
  - {version: 1.5.1}
  - {version: 1.6.3}
  - {version: 1.7.1}
references:
  upgrade.step: https://gateway-api.sigs.k8s.io/guides/crd-management/
edges:
  - {from: 1.4.1, to: 1.5.1, how: walked, kubernetes: "1.34"}
  - {from: 1.5.1, to: 1.6.3, how: walked, kubernetes: "1.34"}
  - {from: 1.6.3, to: 1.7.1, how: walked, kubernetes: "1.34"}
