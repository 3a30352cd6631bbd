/**
 * A chart with the patterns of widely used charts: a library subchart, passwords kept by `lookup`, a `fail` on upgrades
 * without them, kubeVersion, hooks with their own account, a test, crds/, a kept object, NOTES, empty documents,
 * a duplicate key, nulls, generated certificates, and a value that differs between install and upgrade.
 */
export function buildShopChart(version, group) {
  const first = version === '1.0.0';
  return {
    'Chart.yaml': `apiVersion: v2
name: shop
version: ${version}
appVersion: "7.${version.split('.')[1]}"
kubeVersion: ">=1.25.0-0"
dependencies: [{name: common, version: 2.x.x, repository: "oci://registry.invalid/charts"}]
`,
    'values.yaml':
      'replicas: 1\nmode: plain\nauth: {password: "", rootPassword: "", pin: ""}\nlimits: {cpu: 100m}\nextraEnv: []\n',
    'charts/common/Chart.yaml': 'apiVersion: v2\nname: common\nversion: 2.1.0\ntype: library\n',
    'charts/common/templates/_all.tpl': `{{- define "common.labels" -}}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
{{- define "common.password" -}}
{{- $kept := (lookup "v1" "Secret" .root.Release.Namespace .root.Release.Name).data -}}
{{- if .given }}{{ .given | b64enc }}
{{- else if $kept }}{{ index $kept .key }}
{{- else if .root.Release.IsUpgrade }}{{ fail "give the current passwords" }}
{{- else }}{{ randAlphaNum 12 | b64enc }}{{ end -}}
{{- end -}}
{{- define "common.digest" -}}{{ .Values.auth.pin | sha1sum }}{{- end -}}
`,
    'crds/things.yaml': `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.${group}, creationTimestamp: null}
spec:
  group: ${group}
  scope: Namespaced
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
status: {acceptedNames: {kind: "", plural: ""}, conditions: null, storedVersions: null}
`,
    'templates/NOTES.txt': 'Log in with {{ .Values.auth.password }}: kind: not YAML',
    'templates/empty.yaml': '---\n# Nothing\n{{- if false }}\nkind: Nothing\n{{- end }}\n---\n',
    'templates/secret.yaml': `apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "common.labels" . | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
data:
  password: {{ include "common.password" (dict "root" . "key" "password" "given" .Values.auth.password) }}
  root-password: {{ include "common.password" (dict "root" . "key" "root-password" "given" .Values.auth.rootPassword) }}
  {{- if ne .Values.mode "none" }}
  pin: {{ include "common.digest" . | b64enc }}
  {{- end }}
`,
    'templates/tls.yaml': `{{- $ca := genCA "shop" 365 }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-ca}
data: {ca.crt: {{ $ca.Cert | b64enc }}}
`,
    'templates/config.yaml': `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  labels:
    team: first
    {{- include "common.labels" . | nindent 4 }}
    team: second
  annotations:
data:
  ha: {{ eq .Values.mode "clustered" | quote }}
  limits: {{ toJson .Values.limits | quote }}
  ${first ? 'legacy' : 'modern'}: "yes"
`,
    'templates/workload.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "common.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations:
        checksum/secret: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }}
    spec:
      affinity:
        podAffinity:
        nodeAffinity:
      initContainers:
      hostNetwork: false
      securityContext: {sysctls: [], supplementalGroups: []}
      containers:
        - name: shop
          image: shop:{{ .Chart.AppVersion }}
          resources: {limits: {cpu: 1000m}}
          ports: [{name: http, containerPort: 8080}]
          env:
            - {name: STATE, value: {{ ternary "new" "existing" .Release.IsInstall }}}
            - {name: EMPTY, value: ""}
            ${first ? '- {name: LEGACY, value: "1"}' : ''}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {app: {{ .Release.Name }}}
  ports:
    - {name: http, port: 80, targetPort: http, nodePort: null}
`,
    'templates/hooks.yaml': `apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-hooks
  annotations:
    helm.sh/hook: pre-upgrade,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate-{{ .Chart.Version | replace "." "-" }}
  annotations: {helm.sh/hook: pre-upgrade}
spec:
  template:
    spec: {serviceAccountName: {{ .Release.Name }}-hooks, restartPolicy: Never, containers: [{name: a, image: migrate}]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-test
  annotations: {helm.sh/hook: test}
`,
  };
}
