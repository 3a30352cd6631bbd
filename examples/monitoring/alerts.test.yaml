# Run with: promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a lasting problem fires once for two replicas, and a passing one never
    interval: 1m
    input_series:
      - { series: 'rungs_app_phase{app="web",phase="Failed",pod="a"}', values: 1x20 }
      - { series: 'rungs_app_phase{app="web",phase="Failed",pod="b"}', values: 1x20 }
      - { series: 'rungs_app_phase{app="brief",phase="Failed"}', values: 1x3 stale }
      - { series: 'rungs_app_phase{app="db",phase="Blocked"}', values: 1x20 }
      - { series: 'rungs_app_phase{app="queue",phase="Degraded"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 4m, alertname: RungsAppFailed }
      - eval_time: 6m
        alertname: RungsAppFailed
        exp_alerts:
          - exp_labels: { app: web, severity: critical }
            exp_annotations: { summary: "A step of web keeps failing. See: rungs status web" }
      - eval_time: 11m
        alertname: RungsAppDegraded
        exp_alerts:
          - exp_labels: { app: queue, severity: critical }
            exp_annotations: { summary: "queue is unhealthy. See: rungs status queue" }
      - eval_time: 16m
        alertname: RungsAppBlocked
        exp_alerts:
          - exp_labels: { app: db, severity: warning }
            exp_annotations: { summary: "A change to db is refused. See: rungs status db" }
  - name: a long upgrade that advances is not stalled
    interval: 1m
    input_series:
      - { series: 'rungs_app_phase{app="stuck",phase="Progressing"}', values: 1x90 }
      - { series: 'rungs_app_steps_behind{app="stuck"}', values: 2x90 }
      - { series: 'rungs_app_phase{app="slow",phase="Progressing"}', values: 1x90 }
      - { series: 'rungs_app_steps_behind{app="slow"}', values: 3x30 2x30 1x30 }
    alert_rule_test:
      - eval_time: 80m
        alertname: RungsWalkStalled
        exp_alerts:
          - exp_labels: { app: stuck, severity: warning }
            exp_annotations: { summary: "stuck has been at one step for an hour." }
  - name: one large repair is no fight
    interval: 1m
    input_series:
      - { series: 'rungs_drift_repairs_total{app="once"}', values: 1x5 200x20 }
      - { series: 'rungs_drift_repairs_total{app="fought"}', values: 1+1x25 }
    alert_rule_test:
      - eval_time: 20m
        alertname: RungsDriftKeepsReturning
        exp_alerts:
          - exp_labels: { app: fought, severity: warning }
            exp_annotations:
              {
                summary: "Something keeps changing the objects of fought. See the Repaired events of its Installation.",
              }
  - name: an outage fires, and a single failure does not
    interval: 1m
    input_series:
      - { series: 'rungs_git_failures_total{operation="fetch"}', values: 0+4x30 }
      - { series: 'rungs_git_failures_total{operation="push"}', values: 0 0 1x28 }
      - { series: "rungs_cluster_failures_total", values: 0+4x30 }
      - { series: 'rungs_notifications_total{result="lost"}', values: 0x10 1x20 }
    alert_rule_test:
      - eval_time: 17m
        alertname: RungsGitFailing
        exp_alerts:
          - exp_labels: { operation: fetch, severity: warning }
            exp_annotations: { summary: "Rungs cannot fetch. Its log names the cause." }
      - eval_time: 17m
        alertname: RungsClusterFailing
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "Rungs cannot work with the API server. Its log names the cause." }
      - { eval_time: 5m, alertname: RungsNotificationsLost }
      - eval_time: 17m
        alertname: RungsNotificationsLost
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A receiver did not take its notifications. The log of Rungs says which." }
  - name: a standby is fine until it is alone
    interval: 1m
    input_series:
      - { series: 'up{job="rungs"}', values: 1x40 }
      - { series: 'rungs_leader{pod="a"}', values: 1x15 stale }
      - { series: 'rungs_leader{pod="b"}', values: 0x40 }
    alert_rule_test:
      - { eval_time: 15m, alertname: RungsHasNoWriter }
      - eval_time: 30m
        alertname: RungsHasNoWriter
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No Rungs holds the Lease, so nothing is applied or repaired." }
  - name: no Rungs answers
    interval: 1m
    input_series:
      - { series: 'up{job="rungs"}', values: 0x20 }
    alert_rule_test:
      - eval_time: 11m
        alertname: RungsHasNoWriter
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No Rungs holds the Lease, so nothing is applied or repaired." }
