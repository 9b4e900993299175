# Cases for `promtool test rules`, on the rules as the chart renders them for the release keywake in keywake-system.
rule_files: [rules.yaml]
tests:
  - name: a healthy leader and its standby raise nothing, and the loss of both is critical
    interval: 1m
    input_series:
      - series: 'keywake_leader{job="keywake", namespace="keywake-system", pod="a"}'
        values: "1x40 stale"
      - series: 'keywake_leader{job="keywake", namespace="keywake-system", pod="b"}'
        values: "0x60"
      - series: 'keywake_leader{job="keywake", namespace="another"}'
        values: "1x60"
      - series: 'keywake_watch_age_seconds{job="keywake", namespace="keywake-system", resource="secrets"}'
        values: "9x60"
      - series: 'keywake_reconcile_errors_total{job="keywake", namespace="keywake-system", controller="mirror"}'
        values: "0x20 3x40"
      - series: 'keywake_queue_depth{job="keywake", namespace="keywake-system", controller="mirror"}'
        values: "0x20 500x5 0x35"
      - series: 'keywake_objects{job="keywake", namespace="keywake-system", controller="mirror", state="Current"}'
        values: "9x60"
      - series: 'keywake_oldest_stalled_rotation_seconds{job="keywake", namespace="keywake-system"}'
        values: "0x60"
      - series: 'keywake_gateway_requests_total{job="keywake", namespace="keywake-system", code="200"}'
        values: "0+1x60"
      - series: 'keywake_gateway_requests_total{job="keywake", namespace="keywake-system", code="500"}'
        values: "0x20 3x40"
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 44m, exp_samples: [] }
      - expr: 'count by (alertname, severity) (ALERTS{alertstate="firing"})'
        eval_time: 50m
        exp_samples: [{ labels: '{alertname="KeywakeNoLeader", severity="critical"}', value: 1 }]

  - name: each lasting fault raises its alert
    interval: 1m
    input_series:
      - series: 'keywake_leader{job="keywake", namespace="keywake-system"}'
        values: "1x40"
      - series: 'keywake_watch_age_seconds{job="keywake", namespace="keywake-system", resource="secrets"}'
        values: "0+60x40"
      - series: 'keywake_reconcile_errors_total{job="keywake", namespace="keywake-system", controller="mirror"}'
        values: "0+1x40"
      - series: 'keywake_queue_depth{job="keywake", namespace="keywake-system", controller="mirror"}'
        values: "7x40"
      - series: 'keywake_objects{job="keywake", namespace="keywake-system", controller="mirror", state="Blocked"}'
        values: "1x40"
      - series: 'keywake_oldest_stalled_rotation_seconds{job="keywake", namespace="keywake-system"}'
        values: "0+60x40"
      - series: 'keywake_gateway_requests_total{job="keywake", namespace="keywake-system", code="none"}'
        values: "0+2x40"
      - series: 'keywake_admission_certificate_expiry_timestamp_seconds{job="keywake", namespace="keywake-system"}'
        values: "80000x40"
    promql_expr_test:
      - expr: 'count by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 35m
        exp_samples:
          - { labels: '{alertname="KeywakeWatchStale"}', value: 1 }
          - { labels: '{alertname="KeywakeReconcileErrors"}', value: 1 }
          - { labels: '{alertname="KeywakeQueueStuck"}', value: 1 }
          - { labels: '{alertname="KeywakeObjectsBlocked"}', value: 1 }
          - { labels: '{alertname="KeywakeRotationStalled"}', value: 1 }
          - { labels: '{alertname="KeywakeGatewayFailing"}', value: 1 }
          - { labels: '{alertname="KeywakeAdmissionCertificateExpiring"}', value: 1 }

  - name: a backup that is overdue, a Repository that keeps failing and a late drill raise alerts in their own namespaces
    interval: 1m
    input_series:
      - series: 'keywake_leader{job="keywake", namespace="keywake-system"}'
        values: "1x60"
      - series: 'keywake_backup_problems{job="keywake", namespace="keywake-system", backup_namespace="a", problem="overdue"}'
        values: "_x30 1x30"
      - series: 'keywake_backup_problems{job="keywake", namespace="keywake-system", backup_namespace="a", problem="failing"}'
        values: "1x10 stale"
      - series: 'keywake_backup_problems{job="keywake", namespace="keywake-system", backup_namespace="b", problem="repository_failing"}'
        values: "_x30 1x30"
      - series: 'keywake_backup_problems{job="keywake", namespace="keywake-system", backup_namespace="c", problem="unproven"}'
        values: "_x30 1x30"
      - series: 'keywake_backup_proven_restore_age_seconds{job="keywake", namespace="keywake-system", backup_namespace="b"}'
        values: "900000x60"
      - series: 'keywake_backup_proven_restore_age_seconds{job="keywake", namespace="keywake-system", backup_namespace="c"}'
        values: "691200x60"
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 30m, exp_samples: [] }
      - expr: 'count by (alertname, namespace) (ALERTS{alertstate="firing"})'
        eval_time: 50m
        exp_samples:
          - { labels: '{alertname="KeywakeBackupOverdue", namespace="a"}', value: 1 }
          - { labels: '{alertname="KeywakeBackupFailing", namespace="b"}', value: 1 }
          - { labels: '{alertname="KeywakeRestoreUnproven", namespace="c"}', value: 1 }
    alert_rule_test:
      - alertname: KeywakeRestoreUnproven
        eval_time: 50m
        exp_alerts:
          - exp_labels: { namespace: c, severity: warning }
            exp_annotations:
              summary: No restore of a backup in c has been proven for 8d 0h 0m 0s.
              description: A drill has failed or is overdue. The BackupConfiguration's condition RestoreProven says which.
