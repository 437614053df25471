apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - target: {kind: Prometheus}
    statefulSet:
      spec:
        volumeClaimTemplates:
        - metadata: {name: "*"}
          spec: {storageClassName: encrypted}
