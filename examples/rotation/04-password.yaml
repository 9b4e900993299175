apiVersion: keywake.dev/v1alpha1
kind: RotatingSecret
metadata: { name: database, namespace: orders-data }
spec:
  generate: { password: { length: 32 } }
  alternate: { username: [orders_a, orders_b] }
  schedule: "0 4 1 * *"
  hooks:
    create: { cronJob: set-password }
    revoke: { cronJob: lock-user }
  overlap: 30s
  target:
    annotations:
      keywake.dev/mirror-to: orders-web, orders-api, orders-reports
      keywake.dev/rollout-copies: staged
      keywake.dev/on-failure: rollback
      keywake.dev/rollout-soak: 10s
