# A cluster as replicator and Reloader could have left it. Apply it while keywake is not running, then: keywake plan
apiVersion: v1
kind: Namespace
metadata:
  name: old-infra
---
apiVersion: v1
kind: Namespace
metadata:
  name: old-blog
---
apiVersion: v1
kind: Namespace
metadata:
  name: old-wiki
---
apiVersion: v1
kind: Namespace
metadata:
  name: old-forum
---
apiVersion: v1
kind: Secret
metadata:
  name: smtp
  namespace: old-infra
  annotations:
    replicator.v1.mittwald.de/replicate-to: old-.*
stringData:
  password: example-password
---
# A copy that is right: keywake adopts it and leaves its data alone.
apiVersion: v1
kind: Secret
metadata:
  name: smtp
  namespace: old-blog
  annotations:
    replicator.v1.mittwald.de/replicated-from-version: "1"
    replicator.v1.mittwald.de/replicated-keys: password
stringData:
  password: example-password
---
# A copy that someone edited: keywake repairs it, and so restarts the Deployment that reads it.
apiVersion: v1
kind: Secret
metadata:
  name: smtp
  namespace: old-wiki
  annotations:
    replicator.v1.mittwald.de/replicated-from-version: "1"
    replicator.v1.mittwald.de/replicated-keys: password
stringData:
  password: edited-by-hand
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
  namespace: old-wiki
  annotations:
    reloader.stakater.com/auto: "true"
spec:
  selector:
    matchLabels: { app: wiki }
  template:
    metadata:
      labels: { app: wiki }
    spec:
      containers:
        - name: wiki
          image: example.com/wiki:1
          envFrom:
            - secretRef: { name: smtp }
---
# Not a copy: replicator would merge into it, while keywake reports a clash.
apiVersion: v1
kind: Secret
metadata:
  name: smtp
  namespace: old-forum
stringData:
  password: the-forums-own
---
# keywake mirrors this kind only with --mirror-kinds.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: old-infra
  annotations:
    replicator.v1.mittwald.de/replicate-to: old-.*
