apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  replicas: 3
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      volumes:
      - name: keys
        secret: {secretName: db, defaultMode: 600}
      containers:
      - name: db
        image: postgres:16
