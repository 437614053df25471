apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: prod
spec:
  overrides:
  - target: {kind: RabbitmqCluster, name: mq}
    statefulSet:
      spec:
        template:
          spec:
            containers:
            - name: rabbitmq
              volumeMounts:
              - {name: wal, mountPath: /var/lib/rabbitmq/wal}
        volumeClaimTemplates:
        - metadata: {name: wal}
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 5Gi}
