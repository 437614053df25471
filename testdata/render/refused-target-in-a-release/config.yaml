apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - target: {helmRelease: db}
    statefulSet: {spec: {replicas: 5}}
