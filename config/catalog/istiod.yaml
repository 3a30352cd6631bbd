description: The control plane of the Istio service mesh
url: https://istio.io
source: {helm: {repo: https://blob.istio.io/istio-release/charts, chart: istiod}}
upgrade:
  step: minor
  lockstep: [istio-base, istiod, istio-cni, ztunnel, istio-gateway]
versions:
  "*":
    notes: Run `istioctl x precheck` first. Afterwards, restart the Pods that have sidecars, to update their proxies.
    url: https://istio.io/latest/docs/setup/upgrade/helm/
  "1.22":
    tested: {kubernetes: "1.27 - 1.30"}
  "1.23":
    tested: {kubernetes: "1.27 - 1.30"}
  "1.24":
    tested: {kubernetes: "1.28 - 1.31"}
    notes: >-
      CEL expressions in Telemetry resources must use Envoy's standard peer attributes. The istiod-remote chart is
      replaced by the `remote` profile.
    url: https://istio.io/latest/news/releases/1.24.x/announcing-1.24/upgrade-notes/
  "1.25":
    tested: {kubernetes: "1.29 - 1.32"}
    notes: >-
      OpenCensus tracing is removed. DNS traffic now follows the annotations that exclude outbound ranges and ports.
    url: https://istio.io/latest/news/releases/1.25.x/announcing-1.25/upgrade-notes/
  "1.26":
    tested: {kubernetes: "1.29 - 1.33"}
  "1.27":
    tested: {kubernetes: "1.29 - 1.33"}
    notes: >-
      The proxy becomes a native sidecar, so it is listed under `initContainers`. The Lightstep provider is removed.
    url: https://istio.io/latest/news/releases/1.27.x/announcing-1.27/upgrade-notes/
  "1.28":
    tested: {kubernetes: "1.30 - 1.34"}
    notes: Only the v1 APIs of BackendTLSPolicy and InferencePool are read.
    url: https://istio.io/latest/news/releases/1.28.x/announcing-1.28/upgrade-notes/
  "1.29":
    tested: {kubernetes: "1.31 - 1.35"}
    notes: Debug endpoints now authorize callers from other namespaces, which can affect Kiali and custom monitoring.
    url: https://istio.io/latest/news/releases/1.29.x/announcing-1.29/upgrade-notes/
  "1.30":
    tested: {kubernetes: "1.32 - 1.36"}
    notes: If you use Gateway API, upgrade its CRDs to 1.5 first. The XDS debug endpoints now require authentication.
    url: https://istio.io/latest/news/releases/1.30.x/announcing-1.30/upgrade-notes/
  "1.31":
    tested: {kubernetes: "1.32 - 1.37"}
    notes: >-
      Images are published only to docker.io/istio. Change a `global.hub` or mirror that uses gcr.io/istio-release or
      registry.istio.io.
    url: https://istio.io/latest/news/releases/1.31.x/announcing-1.31/upgrade-notes/
  "1.32":
    tested: {kubernetes: "1.33 - 1.37"}
    notes: >-
      Requests to the Kubernetes API now have timeouts. Review EnvoyFilters that match a gateway's RBAC filter by name.
    url: https://istio.io/latest/news/releases/1.32.x/announcing-1.32/upgrade-notes/
detect:
  charts: [istiod]
  images: [docker.io/istio/pilot, gcr.io/istio-release/pilot, registry.istio.io/release/pilot]
  labels: {app: istiod}
install:
  namespace: istio-system
  dependsOn: [istio-base]
releases:
  - {version: 1.22.8}
  - {version: 1.23.6}
  - {version: 1.24.6}
  - {version: 1.25.5}
  - {version: 1.26.8}
  - {version: 1.27.9}
  - {version: 1.28.10}
  - {version: 1.29.10}
  - {version: 1.30.10}
  - {version: 1.31.6}
  - {version: 1.32.2}
references:
  upgrade.step: https://istio.io/latest/docs/setup/upgrade/in-place/
  upgrade.lockstep: https://istio.io/latest/docs/ambient/upgrade/helm/
  versions.tested: https://istio.io/latest/docs/releases/supported-releases/
edges:
  - {from: 1.29.10, to: 1.30.10, how: walked, kubernetes: "1.34"}
  - {from: 1.30.10, to: 1.31.6, how: walked, kubernetes: "1.34"}
  - {from: 1.31.6, to: 1.32.2, how: walked, kubernetes: "1.34"}
