apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - statefulSet:
      spec:
        updateStrategy: {type: OnDelete}
