apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: mq
spec:
  replicas: 3
  persistence:
    storageClassName: fast
    storage: 20Gi # measured
