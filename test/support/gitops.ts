// Builders of Flux and Argo CD objects, and a chart for them to install.

export function buildFluxSource(kind, name, spec, namespace = 'flux-system') {
  return { apiVersion: 'source.toolkit.fluxcd.io/v1', kind, metadata: { name, namespace }, spec };
}

/** A release of the chart `web` from the HelmRepository flux-system/charts. */
export function buildHelmRelease(name, spec = {}, { namespace = 'shop', chart = 'web', version = '1.0.0' } = {}) {
  const sourceRef = { kind: 'HelmRepository', name: 'charts', namespace: 'flux-system' };
  return {
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: { name, namespace },
    spec: { interval: '5m', chart: { spec: { chart, version, sourceRef } }, ...spec },
  };
}

export function buildFluxKustomization(name, path, spec = {}) {
  return {
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name, namespace: 'flux-system' },
    spec: { path, prune: true, sourceRef: { kind: 'GitRepository', name: 'flux-system' }, ...spec },
  };
}

/** `source` is one source or a list. */
export function buildApplication(name, source, { namespace = 'shop', metadata = {}, spec = {} } = {}) {
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { name, namespace: 'argocd', ...metadata },
    spec: {
      project: 'default',
      [Array.isArray(source) ? 'sources' : 'source']: source,
      destination: { server: 'https://kubernetes.default.svc', namespace },
      syncPolicy: { automated: { prune: true, selfHeal: true } },
      ...spec,
    },
  };
}

/** A Deployment named after the release, and a ConfigMap that holds the value `settings`. */
export const WEB_CHART = {
  'values.yaml': 'replicas: 1\nsettings: {}\n',
  'templates/all.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {helm.sh/chart: "{{ .Chart.Name }}-{{ .Chart.Version }}"}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: "{{ .Release.Name }}"}}
  template:
    metadata: {labels: {app: "{{ .Release.Name }}"}}
    spec:
      containers:
        - name: web
          image: example.com/web:{{ .Chart.Version }}
          ports: [{containerPort: 80, name: http}]
          env: [{name: PASSWORD, value: "{{ .Values.password }}"}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  settings: {{ .Values.settings | toJson | quote }}
`,
};

/** `WEB_CHART` as files under `directory`. */
export function buildChartDirectory(directory) {
  const files = { ...WEB_CHART, 'Chart.yaml': 'apiVersion: v2\nname: web\nversion: 1.0.0\n' };
  return Object.fromEntries(Object.entries(files).map(([path, text]) => [`${directory}/${path}`, text]));
}
