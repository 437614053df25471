apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata:
  name: events
spec:
  kafka:
    replicas: 3
    listeners:
    - {name: plain, port: 9092, type: internal, tls: false}
    storage:
      type: jbod
      volumes:
      - id: 0
        type: persistent-claim
        size: 100Gi
        kraftMetadata: shared
      - id: 1
        type: persistent-claim
        size: 100Gi
        class: fast
