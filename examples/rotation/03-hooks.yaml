# The two hooks. Each can run twice, and psql quotes the values, which are on no command line.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: set-password
  namespace: orders-data
  annotations: { keywake.dev/hook-for: database }
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: psql
              image: docker.io/library/postgres:17
              env:
                - { name: PGHOST, valueFrom: { configMapKeyRef: { name: database-settings, key: host } } }
                - { name: PGUSER, value: postgres }
                - { name: PGPASSWORD, valueFrom: { secretKeyRef: { name: postgres-admin, key: password } } }
              command:
                - sh
                - -c
                - |
                    psql -X -v ON_ERROR_STOP=1 <<'SQL'
                    \getenv user NEXT_USERNAME
                    \getenv password NEXT_PASSWORD
                    -- A statement that fails would be logged, with its password.
                    SET log_min_error_statement = panic;
                    ALTER ROLE :"user" LOGIN PASSWORD :'password';
                    SQL
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: lock-user
  namespace: orders-data
  annotations: { keywake.dev/hook-for: database }
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          containers:
            - name: psql
              image: docker.io/library/postgres:17
              env:
                - { name: PGHOST, valueFrom: { configMapKeyRef: { name: database-settings, key: host } } }
                - { name: PGUSER, value: postgres }
                - { name: PGPASSWORD, valueFrom: { secretKeyRef: { name: postgres-admin, key: password } } }
              command:
                - sh
                - -c
                - |
                    psql -X -v ON_ERROR_STOP=1 <<'SQL'
                    \getenv user PREVIOUS_USERNAME
                    ALTER ROLE :"user" NOLOGIN PASSWORD NULL;
                    SQL
