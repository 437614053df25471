apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: prod
spec:
  applyMode: server
  deployments: true
