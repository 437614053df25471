apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: mq
spec:
  replicas: 3
  persistence:
    storageClassName: fast
    storage: 20Gi # measured
  override:
    statefulSet:
      spec:
        template:
          spec:
            containers:
            - name: rabbitmq
              volumeMounts:
              - {name: wal, mountPath: /var/lib/rabbitmq/wal}
        volumeClaimTemplates:
        - metadata: {name: persistence}
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 20Gi}
        - metadata: {name: wal}
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 5Gi}
