description: An ingress and Gateway API proxy
url: https://traefik.io
source: {helm: {repo: https://traefik.github.io/charts, chart: traefik}}
upgrade:
  step: major
versions:
  "31":
    notes: "`allowEmptyServices` now defaults to true."
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
  "33":
    notes: >-
      The traefik entry point moves to port 8080, `publishedService` is enabled by default, and certificate resolvers
      use Traefik's own syntax.
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
  "34":
    notes: A port's `redirectTo` is replaced by `redirections`.
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
  "38":
    notes: The values of the NGINX provider change, as does `labelSelector` of the Gateway and Knative providers.
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
  "39":
    notes: The HTTP options of the entry points under `ports` change.
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
  "40":
    notes: >-
      The chart stops shipping the Gateway API CRDs during this major. Install them separately, such as with the
      gateway-api entry.
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/README.md#upgrading
  "41":
    notes: The log values follow Traefik's own syntax, and the file provider's `content` is now a map.
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
  "43":
    notes: An image tag older than Traefik 3.7 is no longer supported.
    url: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
  "40 - 41":
    requires: {kubernetes: ">=1.25"}
  ">=42":
    requires: {kubernetes: ">=1.30"}
detect:
  charts: [traefik]
  images: [docker.io/library/traefik]
  crds: [ingressroutes.traefik.io]
install:
  namespace: traefik
releases:
  - {version: 30.1.0, appVersion: 3.1.2}
  - {version: 31.1.1, appVersion: 3.1.4}
  - {version: 32.1.1, appVersion: 3.1.6}
  - {version: 33.2.1, appVersion: 3.2.2}
  - {version: 34.5.0, appVersion: 3.3.4}
  - {version: 35.4.0, appVersion: 3.4.0}
  - {version: 36.3.0, appVersion: 3.4.3}
  - {version: 37.4.0, appVersion: 3.6.2}
  - {version: 38.0.2, appVersion: 3.6.6}
  - {version: 39.0.9, appVersion: 3.6.15}
  - {version: 40.3.0, appVersion: 3.7.4}
  - {version: 41.7.1, appVersion: 3.7.14}
  - {version: 42.4.3, appVersion: 3.7.20}
  - {version: 43.4.0, appVersion: 3.8.3}
references:
  upgrade.step: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/README.md#upgrading
  versions.requires: https://github.com/traefik/traefik-helm-chart/blob/v43.4.0/traefik/Changelog.md
edges:
  - {from: 40.3.0, to: 41.7.1, how: walked, kubernetes: "1.34"}
  - {from: 41.7.1, to: 42.4.3, how: walked, kubernetes: "1.34"}
  - {from: 42.4.3, to: 43.4.0, how: walked, kubernetes: "1.34"}
