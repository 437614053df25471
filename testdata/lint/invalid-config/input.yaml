apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: prod
spec:
  overrides:
  - target: {nmae: db}
---
apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: prod
spec:
  overrides:
  - statefulSet:
      spec:
        replicas: -1
        volumeClaimTemplates: []
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations:
    config.kubernetes.io/function: "exec: {path: stskit}"
spec:
  template:
    spec:
      containers:
      - image: postgres:17
