description: Routes events from sources to workloads
url: https://knative.dev
source:
  urls:
    - https://github.com/knative/eventing/releases/download/knative-v{version}/eventing-crds.yaml
    - https://github.com/knative/eventing/releases/download/knative-v{version}/eventing-core.yaml
  versions:
    [1.15.0, 1.15.1, 1.15.2, 1.15.3, 1.15.4, 1.15.5, 1.16.0, 1.16.1, 1.16.2, 1.16.3, 1.16.4, 1.16.5, 1.16.6, 1.16.7,
     1.17.0, 1.17.1, 1.17.2, 1.17.3, 1.17.4, 1.17.5, 1.17.6, 1.18.0, 1.18.1, 1.18.2, 1.18.3, 1.18.4, 1.19.0, 1.19.1,
     1.19.2, 1.19.3, 1.19.4, 1.19.5, 1.19.6, 1.19.7, 1.19.8, 1.20.0, 1.20.1, 1.20.2, 1.20.3, 1.21.0, 1.21.1, 1.21.2,
     1.21.3, 1.21.4, 1.22.0, 1.22.1, 1.22.2, 1.23.0, 1.23.1, 1.23.2, 1.24.0, 1.24.1]
upgrade:
  step: minor
versions:
  "*":
    notes: >-
      Upgrade channels, brokers and sources to the same minor. Run the post-install migration Job when the release notes
      ask for it.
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
  images: [gcr.io/knative-releases/knative.dev/eventing/cmd/controller]
  crds: [brokers.eventing.knative.dev]
  labels: {app.kubernetes.io/name: knative-eventing}
  version: versionLabel
install:
  namespace: knative-eventing
releases:
  - {version: 1.15.5}
  - {version: 1.16.7}
  - {version: 1.17.6}
  - {version: 1.18.4}
  - {version: 1.19.8}
  - {version: 1.20.3}
  - {version: 1.21.4}
  - {version: 1.22.2}
  - {version: 1.23.2}
  - {version: 1.24.1}
references:
  upgrade.step: https://knative.dev/docs/install/upgrade/upgrade-installation/
  versions.tested: https://github.com/knative/community/blob/main/mechanics/RELEASE-SCHEDULE.md
edges:
  - {from: 1.21.4, to: 1.22.2, how: walked, kubernetes: "1.34"}
  - {from: 1.22.2, to: 1.23.2, how: walked, kubernetes: "1.34"}
  - {from: 1.23.2, to: 1.24.1, how: walked, kubernetes: "1.34"}
