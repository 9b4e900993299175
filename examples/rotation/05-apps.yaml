# In each namespace: a URL made from the two copies, and an app that logs in with it several times a second.
apiVersion: keywake.dev/v1alpha1
kind: SecretTemplate
metadata: { name: database-url, namespace: orders-web }
spec:
  inputs:
    db: { secret: database }
    app: { configMap: database-settings }
  data:
    DATABASE_URL: "postgres://{{ db.username | url }}:{{ db.password | url }}@{{ app.host }}/orders"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: orders-web
  annotations: { keywake.dev/restart: "true", keywake.dev/rollout-order: "1" }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers:
        - name: app
          image: docker.io/library/postgres:17
          envFrom: [{ secretRef: { name: database-url } }]
          command:
            - sh
            - -c
            - |
                trap 'exit 0' TERM
                while psql -Xq "$DATABASE_URL" -c ''; do touch /tmp/ready; sleep 0.2; done
                exit 1
          readinessProbe: { exec: { command: [test, -f, /tmp/ready] }, periodSeconds: 1, timeoutSeconds: 10 }
---
apiVersion: keywake.dev/v1alpha1
kind: SecretTemplate
metadata: { name: database-url, namespace: orders-api }
spec:
  inputs:
    db: { secret: database }
    app: { configMap: database-settings }
  data:
    DATABASE_URL: "postgres://{{ db.username | url }}:{{ db.password | url }}@{{ app.host }}/orders"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: orders-api
  annotations: { keywake.dev/restart: "true", keywake.dev/rollout-order: "2" }
spec:
  selector: { matchLabels: { app: api } }
  template:
    metadata: { labels: { app: api } }
    spec:
      containers:
        - name: app
          image: docker.io/library/postgres:17
          envFrom: [{ secretRef: { name: database-url } }]
          command:
            - sh
            - -c
            - |
                trap 'exit 0' TERM
                while psql -Xq "$DATABASE_URL" -c ''; do touch /tmp/ready; sleep 0.2; done
                exit 1
          readinessProbe: { exec: { command: [test, -f, /tmp/ready] }, periodSeconds: 1, timeoutSeconds: 10 }
---
apiVersion: keywake.dev/v1alpha1
kind: SecretTemplate
metadata: { name: database-url, namespace: orders-reports }
spec:
  inputs:
    db: { secret: database }
    app: { configMap: database-settings }
  data:
    DATABASE_URL: "postgres://{{ db.username | url }}:{{ db.password | url }}@{{ app.host }}/orders"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  namespace: orders-reports
  annotations: { keywake.dev/restart: "true", keywake.dev/rollout-order: "3" }
spec:
  selector: { matchLabels: { app: reports } }
  template:
    metadata: { labels: { app: reports } }
    spec:
      containers:
        - name: app
          image: docker.io/library/postgres:17
          envFrom: [{ secretRef: { name: database-url } }]
          command:
            - sh
            - -c
            - |
                trap 'exit 0' TERM
                while psql -Xq "$DATABASE_URL" -c ''; do touch /tmp/ready; sleep 0.2; done
                exit 1
          readinessProbe: { exec: { command: [test, -f, /tmp/ready] }, periodSeconds: 1, timeoutSeconds: 10 }
