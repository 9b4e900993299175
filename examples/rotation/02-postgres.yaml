# A PostgreSQL to try it on; its data goes with its pod. With your own, run setup.sql there and set the host.
apiVersion: keywake.dev/v1alpha1
kind: RotatingSecret
metadata: { name: postgres-admin, namespace: orders-data }
spec:
  # Generated once. Nothing tells the server of a new value, so do not rotate this one.
  generate: { password: { length: 32 } }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: database-settings
  namespace: orders-data
  annotations:
    keywake.dev/mirror-to: orders-web, orders-api, orders-reports
data:
  host: postgres.orders-data.svc
---
apiVersion: v1
kind: ConfigMap
metadata: { name: postgres-setup, namespace: orders-data }
data:
  # Two users take turns. Both act as the role orders, which therefore owns whatever either creates.
  setup.sql: |
    CREATE ROLE orders;
    CREATE ROLE orders_a IN ROLE orders;
    CREATE ROLE orders_b IN ROLE orders;
    ALTER ROLE orders_a SET role = orders;
    ALTER ROLE orders_b SET role = orders;
    CREATE DATABASE orders OWNER orders;
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: postgres, namespace: orders-data }
spec:
  selector: { matchLabels: { app: postgres } }
  template:
    metadata: { labels: { app: postgres } }
    spec:
      containers:
        - name: postgres
          image: docker.io/library/postgres:17
          env:
            - { name: POSTGRES_PASSWORD, valueFrom: { secretKeyRef: { name: postgres-admin, key: password } } }
          readinessProbe: { tcpSocket: { port: 5432 } }
          volumeMounts: [{ name: setup, mountPath: /docker-entrypoint-initdb.d }]
      volumes: [{ name: setup, configMap: { name: postgres-setup } }]
---
apiVersion: v1
kind: Service
metadata: { name: postgres, namespace: orders-data }
spec:
  selector: { app: postgres }
  ports: [{ port: 5432 }]
