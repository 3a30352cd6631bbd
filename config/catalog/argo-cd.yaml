description: Continuous delivery from git
url: https://argo-cd.readthedocs.io
source: {helm: {repo: https://argoproj.github.io/argo-helm, chart: argo-cd}}
upgrade:
  rulesOn: appVersion
  step: minor
versions:
  "2.12":
    tested: {kubernetes: "1.26 - 1.29"}
  "2.13":
    tested: {kubernetes: "1.27 - 1.30"}
  "2.14":
    tested: {kubernetes: "1.28 - 1.31"}
  "3.0":
    tested: {kubernetes: "1.29 - 1.32"}
    notes: >-
      Back up Argo CD's settings first. Reading logs, and updating or deleting an application's resources, now need RBAC
      rules of their own. Repositories in argocd-cm are no longer read.
    url: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/2.14-3.0/
  "3.1":
    tested: {kubernetes: "1.31 - 1.34"}
    notes: >-
      The server now handles OIDC logins with PKCE. From chart 9.0, `applicationsetcontroller.policy` no longer defaults
      to sync.
    url: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/3.0-3.1/
  "3.2":
    tested: {kubernetes: "1.31 - 1.34"}
    notes: >-
      Hydration paths cannot be the repository's root. With redis-ha, chart 9.1 changes the HAProxy Deployment's
      selector, so list it under `replace`.
    url: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/3.1-3.2/
  "3.3":
    tested: {kubernetes: "1.32 - 1.35"}
    notes: >-
      The ApplicationSet CRD is too large for client-side apply. If Argo CD or kubectl installs it, use server-side
      apply.
    url: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/3.2-3.3/
  "3.4":
    tested: {kubernetes: "1.32 - 1.35"}
    notes: >-
      Cluster versions are stored as vMajor.Minor.Patch, so update selectors that match them. From chart 10.0,
      NetworkPolicies are created by default.
    url: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/3.3-3.4/
  "3.5":
    tested: {kubernetes: "1.33 - 1.36"}
    notes: Applications are now rendered with Helm 4. Source Integrity replaces GnuPG verification.
    url: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/3.4-3.5/
  "3.6":
    tested: {kubernetes: "1.34 - 1.37"}
    notes: >-
      Resources that `resource.selectors` excludes are no longer applied. From chart 10.20, the repo server mounts no
      service account token by default.
    url: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/3.5-3.6/
detect:
  charts: [argo-cd]
  images: [quay.io/argoproj/argocd]
  crds: [applications.argoproj.io]
install:
  namespace: argocd
releases:
  - {version: 7.6.12, appVersion: 2.12.6}
  - {version: 7.7.23, appVersion: 2.13.4}
  - {version: 7.9.1, appVersion: 2.14.11}
  - {version: 8.2.7, appVersion: 3.0.12}
  - {version: 9.0.6, appVersion: 3.1.9}
  - {version: 9.3.7, appVersion: 3.2.6}
  - {version: 9.5.11, appVersion: 3.3.9}
  - {version: 10.2.2, appVersion: 3.4.6}
  - {version: 10.11.7, appVersion: 3.5.7}
  - {version: 10.21.3, appVersion: 3.6.7}
references:
  upgrade.step: https://argo-cd.readthedocs.io/en/stable/operator-manual/upgrading/overview/
  versions.notes: https://github.com/argoproj/argo-helm/blob/argo-cd-10.21.3/charts/argo-cd/README.md#changelog
  versions.tested: https://github.com/argoproj/argo-cd/blob/v3.6.7/docs/operator-manual/tested-kubernetes-versions.md
edges:
  - {from: 9.5.11, to: 10.2.2, how: walked, kubernetes: "1.34"}
  - {from: 10.2.2, to: 10.11.7, how: walked, kubernetes: "1.34"}
  - {from: 10.11.7, to: 10.21.3, how: walked, kubernetes: "1.34"}
