description: A policy engine for admission control
url: https://kyverno.io
source: {helm: {repo: https://kyverno.github.io/kyverno/, chart: kyverno}}
upgrade:
  rulesOn: appVersion
  step: minor
versions:
  "1.12":
    tested: {kubernetes: "1.26 - 1.29"}
  "1.13":
    tested: {kubernetes: "1.28 - 1.31"}
    notes: >-
      The controllers can no longer read every kind. Grant access to the custom resources that your policies read or
      generate.
    url: https://github.com/kyverno/website/blob/release-1-13-0/content/en/docs/installation/upgrading.md
  "1.14":
    tested: {kubernetes: "1.29 - 1.32"}
  "1.15":
    tested: {kubernetes: "1.30 - 1.33"}
  "1.16":
    tested: {kubernetes: "1.31 - 1.34"}
  "1.17":
    tested: {kubernetes: "1.32 - 1.35"}
  "1.18":
    tested: {kubernetes: "1.33 - 1.35"}
  "1.19":
    tested: {kubernetes: "1.33 - 1.36"}
    notes: >-
      This is the last minor that enforces ClusterPolicy and Policy. Migrate them to the policies.kyverno.io kinds while
      on it.
    url: https://kyverno.io/docs/installation/upgrading/
  "1.20":
    tested: {kubernetes: "1.34 - 1.37"}
    notes: >-
      ClusterPolicy, Policy, the cleanup policies and kyverno.io PolicyExceptions are no longer enforced. The chart
      refuses the upgrade while any exists.
    url: https://kyverno.io/docs/installation/upgrading/
detect:
  charts: [kyverno]
  images: [reg.kyverno.io/kyverno/kyverno, ghcr.io/kyverno/kyverno]
  crds: [clusterpolicies.kyverno.io]
install:
  namespace: kyverno
releases:
  - {version: 3.2.9, appVersion: 1.12.7}
  - {version: 3.3.9, appVersion: 1.13.6}
  - {version: 3.4.6, appVersion: 1.14.5}
  - {version: 3.5.3, appVersion: 1.15.3}
  - {version: 3.6.4, appVersion: 1.16.4}
  - {version: 3.7.2, appVersion: 1.17.2}
  - {version: 3.8.2, appVersion: 1.18.2}
  - {version: 3.9.2, appVersion: 1.19.2}
references:
  upgrade.step: https://kyverno.io/docs/installation/upgrading/
  versions.tested: https://kyverno.io/docs/installation/releases/
edges:
  - {from: 3.3.9, to: 3.4.6, how: walked, kubernetes: "1.34"}
  - {from: 3.4.6, to: 3.5.3, how: walked, kubernetes: "1.34"}
  - {from: 3.5.3, to: 3.6.4, how: walked, kubernetes: "1.34"}
