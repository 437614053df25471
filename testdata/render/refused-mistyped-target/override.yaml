apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - target: {name: bd}
    statefulSet:
      metadata:
        labels: {tier: prod}
