apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations:
    config.kubernetes.io/function: "exec: {path: stskit}"
    team: data
spec:
  volumeClaimTemplates:
  - metadata: {name: wal}
    spec: {resources: {requests: {storage: 2Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
spec:
  replicas: 5
