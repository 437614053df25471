apiVersion: stskit.dev/v1
kind: StatefulSetLint
metadata:
  name: checks
  annotations:
    config.kubernetes.io/local-config: "true"
    config.kubernetes.io/function: |
      exec:
        path: stskit
spec:
  kubeVersion: "1.34"
  failOn: warning
