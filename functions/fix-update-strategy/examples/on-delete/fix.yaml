apiVersion: v1
kind: ConfigMap
metadata:
  name: fix-update-strategy
  annotations:
    config.kubernetes.io/local-config: "true"
    config.kubernetes.io/function: |
      exec:
        path: stskit
