description: The CRDs and cluster-wide resources of the Istio service mesh
url: https://istio.io
source: {helm: {repo: https://blob.istio.io/istio-release/charts, chart: base}}
upgrade:
  step: minor
  lockstep: [istio-base, istiod, istio-cni, ztunnel, istio-gateway]
versions:
  "1.22":
    tested: {kubernetes: "1.27 - 1.30"}
  "1.23":
    tested: {kubernetes: "1.27 - 1.30"}
  "1.24":
    tested: {kubernetes: "1.28 - 1.31"}
  "1.25":
    tested: {kubernetes: "1.29 - 1.32"}
  "1.26":
    tested: {kubernetes: "1.29 - 1.33"}
  "1.27":
    tested: {kubernetes: "1.29 - 1.33"}
  "1.28":
    tested: {kubernetes: "1.30 - 1.34"}
  "1.29":
    tested: {kubernetes: "1.31 - 1.35"}
  "1.30":
    tested: {kubernetes: "1.32 - 1.36"}
  "1.31":
    tested: {kubernetes: "1.32 - 1.37"}
  "1.32":
    tested: {kubernetes: "1.33 - 1.37"}
detect:
  charts: [base]
install:
  namespace: istio-system
  parameters: {defaultRevision: default}
  notes: The control plane is the entry istiod.
releases:
  - {version: 1.22.8}
  - {version: 1.23.6}
  - {version: 1.24.6}
  - {version: 1.25.5}
  - {version: 1.26.8}
  - {version: 1.27.9}
  - {version: 1.28.10}
  - {version: 1.29.10}
  - {version: 1.30.10}
  - {version: 1.31.6}
  - {version: 1.32.2}
references:
  upgrade.step: https://istio.io/latest/docs/setup/upgrade/in-place/
  upgrade.lockstep: https://istio.io/latest/docs/ambient/upgrade/helm/
  versions.tested: https://istio.io/latest/docs/releases/supported-releases/
edges:
  - {from: 1.29.10, to: 1.30.10, how: walked, kubernetes: "1.34"}
  - {from: 1.30.10, to: 1.31.6, how: walked, kubernetes: "1.34"}
  - {from: 1.31.6, to: 1.32.2, how: walked, kubernetes: "1.34"}
