description: Copies secrets from external stores into Kubernetes Secrets
url: https://external-secrets.io
source: {helm: {repo: https://charts.external-secrets.io, chart: external-secrets}}
upgrade:
  step: minor
  stops: ["0.16"]
versions:
  "0.9":
    tested: {kubernetes: "1.19 - 1.30"}
  "0.10 - 0.13":
    tested: {kubernetes: "1.19 - 1.31"}
  "0.14 - 0.16":
    tested: {kubernetes: "1.32"}
  "0.16":
    notes: >-
      The v1 API is added, and v1alpha1 is removed for ExternalSecrets. Change your manifests to
      `external-secrets.io/v1` while on this minor.
    url: https://external-secrets.io/latest/guides/migration-3.0/
  "0.17 - 0.19":
    tested: {kubernetes: "1.33"}
  "0.17":
    notes: The v1beta1 API is no longer served. Manifests that still use it fail to apply.
    url: https://external-secrets.io/latest/guides/migration-3.0/
  "0.20 - 1.3":
    tested: {kubernetes: "1.34"}
  "2.0 - 2.6":
    tested: {kubernetes: "1.34 - 1.35"}
  "2.7":
    tested: {kubernetes: "1.35"}
  "2.8":
    tested: {kubernetes: "1.35 - 1.36"}
  "2.9 - 2.13":
    tested: {kubernetes: "1.36"}
  "2.14 - 3.0":
    tested: {kubernetes: "1.37"}
  "3.0":
    notes: >-
      The v1beta1 API is removed, so delete `crds.unsafeServeV1Beta1` from your values. The edit and admin roles can no
      longer write stores or generators, and TLS settings change.
    url: https://external-secrets.io/latest/guides/migration-3.0/
  ">=3.0":
    requires: {kubernetes: ">=1.30"}
detect:
  charts: [external-secrets]
  images: [ghcr.io/external-secrets/external-secrets, oci.external-secrets.io/external-secrets/external-secrets]
  crds: [externalsecrets.external-secrets.io]
install:
  namespace: external-secrets
releases:
  - {version: 0.9.20}
  - {version: 0.10.7}
  - {version: 0.11.0}
  - {version: 0.12.1}
  - {version: 0.13.0}
  - {version: 0.14.4}
  - {version: 0.15.1}
  - {version: 0.16.2}
  - {version: 0.17.0}
  - {version: 0.18.2}
  - {version: 0.19.2}
  - {version: 0.20.4}
  - {version: 1.0.0}
  - {version: 1.1.1}
  - {version: 1.2.1}
  - {version: 1.3.2}
  - {version: 2.0.1}
  - {version: 2.1.0}
  - {version: 2.2.0}
  - {version: 2.3.0}
  - {version: 2.4.1}
  - {version: 2.5.0}
  - {version: 2.6.0}
  - {version: 2.7.0}
  - {version: 2.8.0}
  - {version: 2.9.0}
  - {version: 2.10.0}
  - {version: 2.11.0}
  - {version: 2.12.0}
  - {version: 2.13.0}
  - {version: 2.14.0}
  - {version: 2.15.0}
  - {version: 3.0.0}
references:
  upgrade.step: https://external-secrets.io/latest/introduction/stability-support/#upgrading
  upgrade.stops: https://external-secrets.io/latest/guides/migration-3.0/#history-of-v1beta1
  versions.requires: https://github.com/external-secrets/external-secrets/blob/helm-chart-3.0.0/deploy/charts/external-secrets/Chart.yaml
  versions.tested: https://external-secrets.io/latest/introduction/stability-support/
edges:
  - {from: 2.13.0, to: 2.14.0, how: walked, kubernetes: "1.34"}
  - {from: 2.14.0, to: 2.15.0, how: walked, kubernetes: "1.34"}
  - {from: 2.15.0, to: 3.0.0, how: walked, kubernetes: "1.34"}
