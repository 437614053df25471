apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - target: {name: db|queue}
    statefulSet:
      spec:
        volumeClaimTemplates:
        - metadata: {name: "*"}
          spec: {storageClassName: encrypted}
        - metadata: {name: wal}
          spec: {storageClassName: local}
        - metadata: {name: "logs-*"}
          spec: {storageClassName: slow}
