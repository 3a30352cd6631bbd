# What `rungs init` applies, beside crd.yaml. A value that is one ${{ name }} is filled in after parsing.
apiVersion: v1
kind: Namespace
metadata:
  name: ${{ namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rungs
  namespace: ${{ namespace }}
  labels:
    app.kubernetes.io/name: rungs
---
# Apps bring CRDs and RBAC of their own, and only an account that holds a right may grant it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ${{ binding }}
  labels:
    app.kubernetes.io/name: rungs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
  - kind: ServiceAccount
    name: rungs
    namespace: ${{ namespace }}
---
apiVersion: v1
kind: Service
metadata:
  name: rungs
  namespace: ${{ namespace }}
  labels:
    app.kubernetes.io/name: rungs
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: rungs
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rungs
  namespace: ${{ namespace }}
  labels: &labels
    app.kubernetes.io/name: rungs
spec:
  replicas: ${{ replicas }}
  revisionHistoryLimit: 3
  selector:
    matchLabels: *labels
  # The running Pod goes only once its successor is ready.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: *labels
      annotations:
        kubectl.kubernetes.io/default-container: rungs
        rungs.dev/secret-version: ${{ secretVersion }}
    spec:
      serviceAccountName: rungs
      imagePullSecrets: ${{ imagePullSecrets }}
      # The Service's variables would begin with RUNGS_, as settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: *labels
      initContainers:
        # Only the image itself knows which records it can read.
        - name: check-records
          image: ${{ image }}
          args: [init, --check, --system-namespace, "${{ namespace }}"]
          terminationMessagePolicy: FallbackToLogsOnError
          resources: &resources
            requests: {cpu: 100m, memory: 256Mi}
            limits:
              cpu: "2"
              memory: ${{ memory }}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: rungs
          image: ${{ image }}
          args: ${{ args }}
          env:
            - name: RUNGS_SYSTEM_NAMESPACE
              value: ${{ namespace }}
            - name: RUNGS_CACHE_DIR
              value: /var/cache/rungs
            - name: RUNGS_GIT_TOKEN
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: git-token, optional: true}}
            - name: RUNGS_GIT_USERNAME
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: git-username, optional: true}}
            - name: RUNGS_WEBHOOK_SECRET
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: webhook-secret, optional: true}}
            - name: SOPS_AGE_KEY
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: age-key, optional: true}}
            - name: RUNGS_NOTIFY_SLACK
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: notify-slack, optional: true}}
            - name: RUNGS_NOTIFY_DISCORD
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: notify-discord, optional: true}}
            - name: RUNGS_NOTIFY_GOOGLE_CHAT
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: notify-google-chat, optional: true}}
            - name: RUNGS_NOTIFY_TEAMS
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: notify-teams, optional: true}}
            - name: RUNGS_NOTIFY_WEBHOOK
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: notify-webhook, optional: true}}
            - name: RUNGS_NOTIFY_SECRET
              valueFrom: {secretKeyRef: {name: "${{ secret }}", key: notify-secret, optional: true}}
          envFrom:
            - secretRef: {name: rungs-environment, optional: true}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 10
          # Rendering a very large commit may keep the process busy for a while.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          terminationMessagePolicy: FallbackToLogsOnError
          resources: *resources
          securityContext: *confined
          volumeMounts:
            - {name: cache, mountPath: /var/cache/rungs}
            - {name: tmp, mountPath: /tmp}
            - {name: credentials, mountPath: /etc/rungs, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        # helm and kustomize read decrypted files from /tmp, and helm writes rendered Secrets there.
        - {name: tmp, emptyDir: {medium: Memory}}
        - name: credentials
          secret:
            secretName: ${{ secret }}
            defaultMode: 0440
            optional: true
