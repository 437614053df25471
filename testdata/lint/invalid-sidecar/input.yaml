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
      initContainers:
      - name: proxy
        image: proxy:1
        readinessProbe:
          tcpSocket: {port: 6432}
      containers:
      - name: db
        image: postgres:16
