description: The Kubernetes project's NGINX ingress controller, retired in March 2026
url: https://kubernetes.github.io/ingress-nginx/
source: {helm: {repo: https://kubernetes.github.io/ingress-nginx, chart: ingress-nginx}}
versions:
  "4.9":
    tested: {kubernetes: "1.25 - 1.29"}
  "4.10 - 4.11":
    tested: {kubernetes: "1.26 - 1.30"}
  "4.12":
    tested: {kubernetes: "1.28 - 1.32"}
    notes: >-
      Annotations and paths are validated more strictly, and `annotations-risk-level` drops to High, so existing
      Ingresses can be rejected. Metrics are off by default. Global rate limits and Lua plugins are removed.
    url: https://github.com/kubernetes/ingress-nginx/blob/helm-chart-4.15.1/changelog/controller-1.12.0-beta.0.md
  "4.13":
    tested: {kubernetes: "1.29 - 1.33"}
  "4.14":
    tested: {kubernetes: "1.30 - 1.34"}
  "4.15":
    tested: {kubernetes: "1.31 - 1.35"}
    notes: This is the last minor. The project is retired and gets no security fixes, so move to another controller.
    url: https://www.kubernetes.io/blog/2025/11/11/ingress-nginx-retirement/
detect:
  charts: [ingress-nginx]
  images: [registry.k8s.io/ingress-nginx/controller, registry.k8s.io/ingress-nginx/controller-chroot]
  labels: {app.kubernetes.io/name: ingress-nginx}
install:
  namespace: ingress-nginx
  notes: The project is retired and gets no security fixes. Prefer another controller for a new cluster.
releases:
  - {version: 4.9.1, appVersion: 1.9.6}
  - {version: 4.10.6, appVersion: 1.10.6}
  - {version: 4.11.8, appVersion: 1.11.8}
  - {version: 4.12.8, appVersion: 1.12.8}
  - {version: 4.13.9, appVersion: 1.13.9}
  - {version: 4.14.5, appVersion: 1.14.5}
  - {version: 4.15.1, appVersion: 1.15.1}
references:
  versions.tested: https://github.com/kubernetes/ingress-nginx/blob/main/README.md#supported-versions-table
edges:
  - {from: 4.12.8, to: 4.13.9, how: walked, kubernetes: "1.34"}
  - {from: 4.13.9, to: 4.14.5, how: walked, kubernetes: "1.34"}
  - {from: 4.14.5, to: 4.15.1, how: walked, kubernetes: "1.34"}
