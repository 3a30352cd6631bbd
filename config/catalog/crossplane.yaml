description: Manages cloud resources through Kubernetes APIs
url: https://www.crossplane.io
source: {helm: {repo: https://charts.crossplane.io/stable, chart: crossplane}}
upgrade:
  step: minor
  latestPatchFirst: true
  stops: ["1.20"]
versions:
  "2.0":
    notes: >-
      Run `crossplane beta upgrade check` with the 1.20 CLI first. ControllerConfig, external secret stores and native
      patch-and-transform are removed, and package names must include their registry.
    url: https://docs.crossplane.io/latest/guides/upgrade-to-crossplane-v2/
    checks:
      - name: pipeline-compositions
        when: before
        objects: {kind: Composition.apiextensions.crossplane.io}
        expression: objects.all(c, c.spec.?mode.orValue("Resources") == "Pipeline")
        message: Convert them with `crossplane beta convert pipeline-composition` first.
detect:
  charts: [crossplane]
  images: [xpkg.crossplane.io/crossplane/crossplane, xpkg.upbound.io/crossplane/crossplane]
  crds: [compositions.apiextensions.crossplane.io]
install:
  namespace: crossplane-system
releases:
  - {version: 1.16.5}
  - {version: 1.17.6}
  - {version: 1.18.5}
  - {version: 1.19.3}
  - {version: 1.20.15}
  - {version: 2.0.8}
  - {version: 2.1.8}
  - {version: 2.2.7}
  - {version: 2.3.8}
  - {version: 2.4.4}
  - {version: 2.5.0}
references:
  upgrade.step: https://docs.crossplane.io/latest/guides/upgrade-crossplane/
  upgrade.latestPatchFirst: https://docs.crossplane.io/latest/guides/upgrade-crossplane/
  upgrade.stops: https://docs.crossplane.io/latest/guides/upgrade-to-crossplane-v2/
edges:
  - {from: 2.2.7, to: 2.3.8, how: walked, kubernetes: "1.34"}
  - {from: 2.3.8, to: 2.4.4, how: walked, kubernetes: "1.34"}
  - {from: 2.4.4, to: 2.5.0, how: walked, kubernetes: "1.34"}
