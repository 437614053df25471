apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata:
  name: events
spec:
  kafka:
    listeners:
    - {name: tls, port: 9093, type: internal, tls: true}
    storage:
      volumes:
      - {id: 1, size: 200Gi}
