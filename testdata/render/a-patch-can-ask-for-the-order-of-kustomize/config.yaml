apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations:
    stskit.dev/order: patch-first
    stskit.dev/target: "{labelSelector: app=db}"
spec:
  template:
    spec:
      containers:
      - {name: proxy, image: "proxy:1"}
  volumeClaimTemplates:
  - metadata: {name: wal}
    spec: {resources: {requests: {storage: 2Gi}}}
