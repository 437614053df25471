apiVersion: monitoring.coreos.com/v1
kind: ThanosRuler
metadata:
  name: main
spec:
  containers:
  - {name: proxy, image: "proxy:2"}
  storage:
    volumeClaimTemplate:
      spec: {resources: {requests: {storage: 50Gi}}}
