apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: grow-and-hold
  annotations:
    config.kubernetes.io/local-config: "true"
    config.kubernetes.io/function: |
      exec:
        path: stskit
spec:
  overrides:
  - target:
      name: db
    statefulSet:
      spec:
        updateStrategy:
          type: OnDelete
        volumeClaimTemplates:
        - metadata:
            name: data
          spec:
            resources:
              requests:
                storage: 20Gi
