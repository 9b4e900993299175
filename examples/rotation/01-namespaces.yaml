apiVersion: v1
kind: Namespace
metadata: { name: orders-data }
---
apiVersion: v1
kind: Namespace
metadata: { name: orders-web }
---
apiVersion: v1
kind: Namespace
metadata: { name: orders-api }
---
apiVersion: v1
kind: Namespace
metadata: { name: orders-reports }
