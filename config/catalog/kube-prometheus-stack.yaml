description: Prometheus, Alertmanager and Grafana, with their operator, rules and dashboards
url: https://github.com/prometheus-community/helm-charts/tree/main/charts/kube-prometheus-stack
source: {helm: {repo: "oci://ghcr.io/prometheus-community/charts", chart: kube-prometheus-stack}}
upgrade:
  step: major
versions:
  "67":
    notes: Prometheus moves to version 3.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-66x-to-67x
  "68":
    notes: Several high-cardinality API server and kubelet series are dropped by default.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-67x-to-68x
  "72":
    notes: The admission webhook's PodDisruptionBudget now needs its `enabled` value.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-71x-to-72x
  "73":
    notes: PodSecurityPolicies and the deprecated Ingress APIs are removed.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-72x-to-73x
  "75":
    notes: The objects from `additionalPrometheusRules` and `additionalPrometheusRulesMap` are renamed.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-74x-to-75x
  "79":
    notes: Grafana's default password is replaced by a random one. Read it from the Secret, or set your own.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-78x-to-79x
  "84":
    notes: Grafana moves to version 13.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-83x-to-84x
  "85":
    notes: Prometheus and the node exporter use distroless images. A private mirror needs those tags.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-84x-to-85x
  "90":
    notes: >-
      Control plane ServiceMonitors authenticate with a long-lived token Secret. Their `bearerTokenFile` and TLS file
      values are replaced by `authorization` and `tlsConfig`.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-89x-to-90x
  "92":
    notes: Prometheus, Alertmanager and the operator gain a Linux node selector, and restart once.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-91x-to-92x
  "94":
    notes: >-
      Alertmanager no longer mounts a service account token. Enable it again if a sidecar calls the Kubernetes API.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-93x-to-94x
  "95":
    notes: >-
      Remove `REQ_USERNAME` and `REQ_PASSWORD` from Grafana's sidecar values. Earlier sidecars could disclose the admin
      password to anyone who can create a labeled ConfigMap, so rotate it.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-94x-to-95x
  "96":
    notes: Alertmanager uses a distroless image. A private mirror needs that tag.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-95x-to-96x
  "97":
    notes: Control plane targets that are scraped over plain HTTP no longer receive the token.
    url: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-96x-to-97x
  ">=73":
    requires: {kubernetes: ">=1.25"}
detect:
  charts: [kube-prometheus-stack]
install:
  namespace: monitoring
releases:
  - {version: 65.8.1, appVersion: 0.77.2}
  - {version: 66.7.1, appVersion: 0.79.0}
  - {version: 67.11.0, appVersion: 0.79.2}
  - {version: 68.5.0, appVersion: 0.79.2}
  - {version: 69.8.2, appVersion: 0.80.1}
  - {version: 70.10.0, appVersion: 0.81.0}
  - {version: 71.2.0, appVersion: 0.82.0}
  - {version: 72.9.1, appVersion: 0.82.2}
  - {version: 73.2.3, appVersion: 0.82.2}
  - {version: 74.2.2, appVersion: 0.83.0}
  - {version: 75.18.1, appVersion: 0.83.0}
  - {version: 76.5.1, appVersion: 0.84.1}
  - {version: 77.14.0, appVersion: 0.85.0}
  - {version: 78.5.0, appVersion: 0.86.1}
  - {version: 79.12.0, appVersion: 0.86.2}
  - {version: 80.14.4, appVersion: 0.87.1}
  - {version: 81.6.9, appVersion: 0.88.1}
  - {version: 82.18.0, appVersion: 0.89.0}
  - {version: 83.7.0, appVersion: 0.90.1}
  - {version: 84.5.0, appVersion: 0.90.1}
  - {version: 85.4.0, appVersion: 0.90.1}
  - {version: 86.3.2, appVersion: 0.91.0}
  - {version: 87.21.0, appVersion: 0.92.1}
  - {version: 88.6.5, appVersion: 0.93.1}
  - {version: 89.2.4, appVersion: 0.93.1}
  - {version: 90.2.0, appVersion: 0.93.1}
  - {version: 91.9.0, appVersion: 0.94.1}
  - {version: 92.22.0, appVersion: 0.94.2}
  - {version: 93.11.1, appVersion: 0.95.2}
  - {version: 94.7.1, appVersion: 0.95.2}
  - {version: 95.0.0, appVersion: 0.95.2}
  - {version: 96.14.2, appVersion: 0.96.0}
  - {version: 97.3.1, appVersion: 0.96.0}
references:
  upgrade.step: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md
  versions.requires: https://github.com/prometheus-community/helm-charts/blob/main/charts/kube-prometheus-stack/UPGRADE.md#from-72x-to-73x
edges:
  - {from: 94.7.1, to: 95.0.0, how: walked, kubernetes: "1.34"}
  - {from: 95.0.0, to: 96.14.2, how: walked, kubernetes: "1.34"}
  - {from: 96.14.2, to: 97.3.1, how: walked, kubernetes: "1.34"}
