apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata:
  name: brokers
spec:
  storage:
    volumes:
    - {id: 1, size: 200Gi}
