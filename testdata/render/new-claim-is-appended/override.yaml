apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - statefulSet:
      spec:
        volumeClaimTemplates:
        - metadata: {name: logs}
          spec:
            accessModes: [ReadWriteOnce]
            resources: {requests: {storage: 5Gi}}
