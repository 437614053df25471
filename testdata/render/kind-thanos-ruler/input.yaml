apiVersion: monitoring.coreos.com/v1
kind: ThanosRuler
metadata:
  name: main
spec:
  replicas: 2
  containers:
  - {name: config-reloader, resources: {limits: {memory: 50Mi}}}
  - {name: proxy, image: "proxy:1"}
  storage:
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: fast
        resources:
          requests:
            storage: 10Gi
