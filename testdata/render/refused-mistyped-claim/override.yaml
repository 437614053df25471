apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - statefulSet:
      spec:
        volumeClaimTemplates:
        - metadata: {name: date}
          spec: {resources: {requests: {storage: 20Gi}}}
