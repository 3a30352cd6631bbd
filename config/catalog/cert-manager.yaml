description: Issues and renews X.509 certificates
url: https://cert-manager.io
source: {helm: {repo: "oci://quay.io/jetstack/charts", chart: cert-manager}}
upgrade:
  step: minor
  shortcuts: [{from: "1.12", to: "1.17"}]
versions:
  "1.12":
    tested: {kubernetes: "1.22 - 1.32"}
  "1.13":
    from: ">=1.12.17"
    tested: {kubernetes: "1.21 - 1.27"}
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.12/
  "1.14.0 - 1.14.3":
    avoid: These releases have known defects, and upstream asks users to skip them.
    url: https://cert-manager.io/docs/releases/release-notes/release-notes-1.14/
  "1.14":
    tested: {kubernetes: "1.24 - 1.31"}
  "1.15":
    tested: {kubernetes: "1.25 - 1.32"}
  "1.16":
    tested: {kubernetes: "1.25 - 1.32"}
    notes: The chart gains a values schema, so a misspelled or unknown value is now an error.
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.15-1.16/
  "1.17":
    from: ">=1.12.17"
    tested: {kubernetes: "1.29 - 1.33"}
    notes: Signatures by 3072-bit and 4096-bit RSA keys change to SHA-384 and SHA-512.
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.16-1.17/
  "1.18":
    tested: {kubernetes: "1.29 - 1.33"}
    notes: "Each renewal now generates a new private key. Set `privateKey.rotationPolicy: Never` on a Certificate whose key is pinned."
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.17-1.18/
  "1.19.0":
    avoid: It can reissue certificates that are still valid. Fixed in 1.19.1.
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.18-1.19/
  "1.19":
    tested: {kubernetes: "1.31 - 1.35"}
    notes: The ACME client metrics have an `action` label in place of `path`. Update queries that use it.
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.18-1.19/
  "1.20":
    tested: {kubernetes: "1.32 - 1.35"}
    notes: From 1.20.3, the cert-manager-edit ClusterRole cannot create Challenges or write Orders.
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.19-1.20/
  "1.21":
    tested: {kubernetes: "1.33 - 1.36"}
    notes: The controller can no longer request tokens for its own ServiceAccount. An issuer whose `serviceAccountRef` names it needs a Role.
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.20-1.21/
  "1.22":
    tested: {kubernetes: "1.34 - 1.38"}
    notes: New ECDSA keys without a `size` use P-384. Some Certificates that were generated from Ingress or Gateway annotations are reissued.
    url: https://cert-manager.io/docs/releases/upgrading/upgrading-1.21-1.22/
detect:
  charts: [cert-manager]
  images: [quay.io/jetstack/cert-manager-controller]
  crds: [certificates.cert-manager.io]
  labels: {app.kubernetes.io/name: cert-manager}
install:
  namespace: cert-manager
  parameters: {crds: {enabled: true}}
releases:
  - {version: 1.12.17}
  - {version: 1.13.6}
  - {version: 1.14.7}
  - {version: 1.15.5}
  - {version: 1.16.5}
  - {version: 1.17.4}
  - {version: 1.18.6}
  - {version: 1.19.6}
  - {version: 1.20.5}
  - {version: 1.21.4}
  - {version: 1.22.0}
references:
  upgrade.step: https://cert-manager.io/docs/installation/upgrade/
  upgrade.shortcuts: https://cert-manager.io/docs/releases/upgrading/upgrading-1.12/
  versions.from: https://cert-manager.io/docs/releases/upgrading/upgrading-1.12/
  versions.tested: https://cert-manager.io/docs/releases/
edges:
  - {from: 1.19.6, to: 1.20.5, how: walked, kubernetes: "1.34"}
  - {from: 1.20.5, to: 1.21.4, how: walked, kubernetes: "1.34"}
  - {from: 1.21.4, to: 1.22.0, how: walked, kubernetes: "1.34"}
