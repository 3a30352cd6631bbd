# Prometheus alert rules. They assume that Rungs is scraped as the job `rungs`, and keep a `cluster` label if there is
# one. Every replica reports every app, hence `max by`.
groups:
  - name: rungs
    rules:
      - alert: RungsAppFailed
        expr: max by (cluster, app) (rungs_app_phase{phase="Failed"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A step of {{ $labels.app }} keeps failing. See: rungs status {{ $labels.app }}"
      - alert: RungsAppDegraded
        expr: max by (cluster, app) (rungs_app_phase{phase="Degraded"})
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.app }} is unhealthy. See: rungs status {{ $labels.app }}"
      - alert: RungsAppBlocked
        expr: max by (cluster, app) (rungs_app_phase{phase="Blocked"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "A change to {{ $labels.app }} is refused. See: rungs status {{ $labels.app }}"
      - alert: RungsWalkStalled
        expr: |
          max by (cluster, app) (rungs_app_phase{phase="Progressing"})
          unless max by (cluster, app) (changes(rungs_app_steps_behind[5m])) > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.app }} has been at one step for an hour."
      - alert: RungsDriftKeepsReturning
        expr: sum by (cluster, app) (changes(rungs_drift_repairs_total[1h])) > 5
        labels: { severity: warning }
        annotations:
          summary: "Something keeps changing the objects of {{ $labels.app }}. See the Repaired events of its Installation."
      - alert: RungsGitFailing
        expr: sum by (cluster, operation) (increase(rungs_git_failures_total[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Rungs cannot {{ $labels.operation }}. Its log names the cause."
      - alert: RungsClusterFailing
        expr: sum by (cluster) (increase(rungs_cluster_failures_total[10m])) > 0
        for: 15m
        labels: { severity: critical }
        annotations:
          summary: Rungs cannot work with the API server. Its log names the cause.
      - alert: RungsNotificationsLost
        expr: sum by (cluster) (increase(rungs_notifications_total{result="lost"}[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A receiver did not take its notifications. The log of Rungs says which.
      - alert: RungsRollbackFailed
        expr: sum by (cluster) (increase(rungs_rollbacks_total{result="failed"}[30m])) > 0
        labels: { severity: critical }
        annotations:
          summary: An app could not return to its installed version. Run `rungs status` to see which.
      - alert: RungsHasNoWriter
        expr: max by (cluster) (rungs_leader) == 0 or absent(up{job="rungs"} == 1)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No Rungs holds the Lease, so nothing is applied or repaired.
