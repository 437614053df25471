apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: prod
spec:
  overrides:
  - target: {kind: RabbitmqCluster, name: mq}
    statefulSet:
      spec:
        updateStrategy: {type: OnDelete}
        volumeClaimTemplates:
        - metadata: {name: wal}
          spec: {resources: {requests: {storage: 8Gi}}}
