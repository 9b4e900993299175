# A new password goes to one namespace at a time, on weekday nights, and back if a consumer fails on it.
apiVersion: v1
kind: Secret
metadata:
  name: orders-db
  namespace: platform
  annotations:
    keywake.dev/mirror-to: shop-web, shop-api
    keywake.dev/rollout-copies: staged
    keywake.dev/on-failure: rollback
    keywake.dev/rollout-soak: 1m
    keywake.dev/restart-window: 0 2 * * 1-5 for 2h in Europe/Berlin
stringData:
  password: first-password
