description: Scales workloads on events and external metrics
url: https://keda.sh
source: {helm: {repo: https://kedacore.github.io/charts, chart: keda}}
versions:
  "2.14":
    tested: {kubernetes: "1.27 - 1.29"}
  "2.15":
    tested: {kubernetes: "1.28 - 1.30"}
  "2.16":
    tested: {kubernetes: "1.29 - 1.31"}
  "2.17":
    tested: {kubernetes: "1.30 - 1.32"}
  "2.18":
    tested: {kubernetes: "1.31 - 1.33"}
  "2.19":
    tested: {kubernetes: "1.32 - 1.34"}
  "2.20":
    tested: {kubernetes: "1.33 - 1.35"}
  "2.21":
    tested: {kubernetes: "1.34 - 1.36"}
    notes: >-
      Triggers that use `boundServiceAccountToken` or Vault's Kubernetes login fail until their token audiences are
      configured, while the operator stays healthy. Configure them first.
    url: https://keda.sh/docs/2.21/migration/
detect:
  charts: [keda]
  images: [ghcr.io/kedacore/keda]
  crds: [scaledobjects.keda.sh]
install:
  namespace: keda
releases:
  - {version: 2.14.3, appVersion: 2.14.1}
  - {version: 2.15.2, appVersion: 2.15.1}
  - {version: 2.16.1}
  - {version: 2.17.3}
  - {version: 2.18.3}
  - {version: 2.19.0}
  - {version: 2.20.2}
  - {version: 2.21.2}
references:
  versions.tested: https://keda.sh/docs/2.21/operate/cluster/
edges:
  - {from: 2.18.3, to: 2.19.0, how: walked, kubernetes: "1.34"}
  - {from: 2.19.0, to: 2.20.2, how: walked, kubernetes: "1.34"}
  - {from: 2.20.2, to: 2.21.2, how: walked, kubernetes: "1.34"}
