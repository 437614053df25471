apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata:
  name: main
spec:
  containers:
  - {name: proxy, image: "proxy:2"}
  storage:
    volumeClaimTemplate:
      spec: {resources: {requests: {storage: 50Gi}}}
