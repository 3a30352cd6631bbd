description: Stores secrets and issues credentials
url: https://developer.hashicorp.com/vault
source: {helm: {repo: https://helm.releases.hashicorp.com, chart: vault}}
upgrade:
  step: direct
versions:
  "*":
    notes: >-
      Back up Vault's data first, because an older version may not read it afterwards. The chart's update strategy is
      OnDelete, so delete and unseal each server Pod yourself.
    url: https://developer.hashicorp.com/vault/docs/upgrade
  "0.28.0":
    tested: {kubernetes: "1.25 - 1.29"}
  "0.28.1":
    tested: {kubernetes: "1.26 - 1.30"}
  "0.29":
    tested: {kubernetes: "1.27 - 1.31"}
  "0.30.0":
    tested: {kubernetes: "1.28 - 1.32"}
  "0.30.1 - 0.31":
    tested: {kubernetes: "1.29 - 1.33"}
  "0.32":
    tested: {kubernetes: "1.31 - 1.35"}
  "0.33 - 0.34":
    tested: {kubernetes: "1.32 - 1.36"}
  "0.33":
    notes: The default image moves from Vault 1.21 to 2.0.
    url: https://github.com/hashicorp/vault-helm/blob/v0.35.0/CHANGELOG.md
  "0.35":
    tested: {kubernetes: "1.34 - 1.37"}
detect:
  charts: [vault]
  images: [docker.io/hashicorp/vault]
install:
  namespace: vault
  notes: The server is not ready until you initialize and unseal it.
releases:
  - {version: 0.28.1, appVersion: 1.17.2}
  - {version: 0.29.1, appVersion: 1.18.1}
  - {version: 0.30.1, appVersion: 1.20.1}
  - {version: 0.31.0, appVersion: 1.20.4}
  - {version: 0.32.0, appVersion: 1.21.2}
  - {version: 0.33.0, appVersion: 2.0.2}
  - {version: 0.34.1, appVersion: 2.0.4}
  - {version: 0.35.0, appVersion: 2.2.2}
references:
  upgrade.step: https://developer.hashicorp.com/vault/docs/upgrade
  versions.tested: https://github.com/hashicorp/vault-helm/blob/v0.35.0/CHANGELOG.md
edges:
  - {from: 0.34.1, to: 0.35.0, how: walked, kubernetes: "1.34"}
