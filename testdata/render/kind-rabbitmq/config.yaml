apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: broker
spec:
  persistence: {storage: 20Gi}
  override:
    statefulSet:
      spec:
        volumeClaimTemplates:
        - metadata: {name: quorum-wal}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
