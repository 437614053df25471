apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: old
  labels:
    app: db
spec:
  serviceName: db
  replicas: 1
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
    spec:
      containers:
      - name: db
        image: rabbitmq:4.1
        volumeMounts:
        - {name: data, mountPath: /var/lib/rabbitmq}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: fast
      resources:
        requests:
          storage: 1Gi
