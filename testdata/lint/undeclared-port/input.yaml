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
      containers:
      - name: db
        image: postgres:16
        ports:
        - {name: postgres, containerPort: 5432}
        readinessProbe:
          tcpSocket: {port: postgresql}
        livenessProbe:
          tcpSocket: {port: sql}
