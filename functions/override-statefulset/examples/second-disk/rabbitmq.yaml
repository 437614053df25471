apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rabbitmq
spec:
  serviceName: rabbitmq-nodes
  replicas: 3 # a quorum needs an odd count
  selector:
    matchLabels:
      app: rabbitmq
  template:
    metadata:
      labels:
        app: rabbitmq
    spec:
      containers:
      - name: rabbitmq
        image: rabbitmq:4.1
        volumeMounts:
        - name: persistence
          mountPath: /var/lib/rabbitmq
  volumeClaimTemplates:
  - metadata:
      name: persistence
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests:
          storage: 10Gi
