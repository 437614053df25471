apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: prod
spec:
  overrides:
  - statefulSet:
      metadata:
        labels:
          tier: prod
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
