description: Request-driven workloads that scale to zero
url: https://knative.dev
source:
  urls:
    - https://github.com/knative/serving/releases/download/knative-v{version}/serving-crds.yaml
    - https://github.com/knative/serving/releases/download/knative-v{version}/serving-core.yaml
  versions:
    [1.15.0, 1.15.1, 1.15.2, 1.15.3, 1.16.0, 1.16.1, 1.16.2, 1.16.3, 1.17.0, 1.17.1, 1.17.2, 1.18.0, 1.18.1, 1.18.2,
     1.19.0, 1.19.1, 1.19.2, 1.19.3, 1.19.4, 1.19.5, 1.19.6, 1.19.7, 1.19.8, 1.19.9, 1.20.0, 1.20.1, 1.20.2, 1.20.3,
     1.21.0, 1.21.1, 1.21.2, 1.21.3, 1.22.0, 1.22.1, 1.23.0, 1.23.1, 1.23.2, 1.24.0, 1.24.1, 1.24.2]
upgrade:
  step: minor
versions:
  "*":
    notes: >-
      Upgrade the networking layer to the same minor. Run the post-install migration Jobs when the release notes ask for
      them.
    url: https://knative.dev/docs/install/upgrade/upgrade-installation/
  "1.15":
    tested: {kubernetes: ">=1.28"}
  "1.16":
    tested: {kubernetes: ">=1.29"}
  "1.17":
    tested: {kubernetes: ">=1.30"}
  "1.18":
    tested: {kubernetes: ">=1.31"}
  "1.19 - 1.20":
    tested: {kubernetes: ">=1.32"}
  "1.21":
    tested: {kubernetes: ">=1.33"}
  "1.22 - 1.23":
    tested: {kubernetes: ">=1.34"}
  "1.24":
    tested: {kubernetes: ">=1.35"}
detect:
  images: [gcr.io/knative-releases/knative.dev/serving/cmd/controller]
  crds: [services.serving.knative.dev]
  labels: {app.kubernetes.io/name: knative-serving}
  version: versionLabel
install:
  namespace: knative-serving
  notes: Services also need a networking layer, such as Kourier, Istio or Contour.
releases:
  - {version: 1.15.3}
  - {version: 1.16.3}
  - {version: 1.17.2}
  - {version: 1.18.2}
  - {version: 1.19.9}
  - {version: 1.20.3}
  - {version: 1.21.3}
  - {version: 1.22.1}
  - {version: 1.23.2}
  - {version: 1.24.2}
references:
  upgrade.step: https://knative.dev/docs/install/upgrade/upgrade-installation/
  versions.tested: https://github.com/knative/community/blob/main/mechanics/RELEASE-SCHEDULE.md
edges:
  - {from: 1.21.3, to: 1.22.1, how: walked, kubernetes: "1.34"}
  - {from: 1.22.1, to: 1.23.2, how: walked, kubernetes: "1.34"}
  - {from: 1.23.2, to: 1.24.2, how: walked, kubernetes: "1.34"}
