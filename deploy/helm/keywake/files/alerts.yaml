# Prometheus rules. They also work without the chart, for a scrape job named keywake.
groups:
  - name: keywake
    rules:
      - alert: KeywakeNoLeader
        expr: absent(keywake_leader{job="keywake"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No keywake replica leads, so no change is carried anywhere.
          description: Check that its pods run and are scraped, and look for "Cannot hold the Lease" in their logs.
      - alert: KeywakeWatchStale
        expr: max by (namespace, resource) (keywake_watch_age_seconds{job="keywake"}) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: keywake hears nothing from the API server about {{ $labels.resource }}.
          description: Its log names the cause, such as a missing RBAC rule or a lost connection.
      - alert: KeywakeReconcileErrors
        expr: sum by (namespace, controller) (rate(keywake_reconcile_errors_total{job="keywake"}[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: keywake's {{ $labels.controller }} controller keeps failing.
          description: The leader's log names each object and its error.
      - alert: KeywakeQueueStuck
        expr: max by (namespace, controller) (keywake_queue_depth{job="keywake"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: keywake's {{ $labels.controller }} controller does not get through its work.
          description: Check the leader's CPU, and keywake_api_requests_total for the code 429.
      - alert: KeywakeRotationStalled
        expr: max by (namespace) (keywake_oldest_stalled_rotation_seconds{job="keywake"}) > 900
        labels: { severity: warning }
        annotations:
          summary: A rotation has made no progress for 15 minutes, so workloads may keep the old value.
          description: Run "keywake status", or read the Warnings on the source, to see where it stopped and how to go on.
      - alert: KeywakeObjectsBlocked
        expr: max by (namespace, controller) (keywake_objects{job="keywake", state="Blocked"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Objects of keywake's {{ $labels.controller }} controller need a person.
          description: Run "keywake status" to see which, and why.
      - alert: KeywakeGatewayFailing
        expr: sum by (namespace) (rate(keywake_gateway_requests_total{job="keywake", code=~"none|5.."}[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A Ceph gateway does not answer keywake, or answers with errors, so its topics follow no change.
          description: Run "kubectl get objectstores,buckettopics -A -o wide" to see which, and why.
      - alert: KeywakeAdmissionCertificateExpiring
        expr: min by (namespace) (keywake_admission_certificate_expiry_timestamp_seconds{job="keywake"}) - time() < 86400
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A replica's webhook certificate is missing or expires within a day, so objects may pass unchecked.
          description: Run "keywake status" to see what the renewal waits for.
      # These carry the backup's namespace, and not keywake's, so that each team can be told of its own.
      - alert: KeywakeBackupOverdue
        expr: >-
          max by (namespace) (label_replace(keywake_backup_problems{job="keywake", problem="overdue"},
          "namespace", "$1", "backup_namespace", "(.+)")) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A scheduled backup in {{ $labels.namespace }} has not succeeded within its timeout.
          description: Run "kubectl -n {{ $labels.namespace }} get backupconfigurations -o wide" to see which, and why.
      - alert: KeywakeBackupFailing
        expr: >-
          max by (namespace) (label_replace(keywake_backup_problems{job="keywake", problem=~"failing|repository_failing"},
          "namespace", "$1", "backup_namespace", "(.+)")) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A backup in {{ $labels.namespace }}, its retention, its drill or the upkeep of a Repository has failed.
          description: Run "kubectl -n {{ $labels.namespace }} describe backupconfigurations,repositories".
      - alert: KeywakeRestoreUnproven
        expr: >-
          max by (namespace) (label_replace(keywake_backup_proven_restore_age_seconds{job="keywake"}
          and on (backup_namespace) keywake_backup_problems{job="keywake", problem="unproven"},
          "namespace", "$1", "backup_namespace", "(.+)"))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No restore of a backup in {{ $labels.namespace }} has been proven for {{ $value | humanizeDuration }}.
          description: A drill has failed or is overdue. The BackupConfiguration's condition RestoreProven says which.
