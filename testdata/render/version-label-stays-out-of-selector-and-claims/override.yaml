apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - statefulSet:
      metadata:
        labels: {app.kubernetes.io/version: "16.4"}
      spec:
        template:
          metadata:
            labels: {app.kubernetes.io/version: "16.4"}
