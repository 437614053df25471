apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  replicas: 3
  selector:
    matchLabels:
      app: db
      app.kubernetes.io/version: "16.4"
  template:
    metadata:
      labels:
        app: db
        app.kubernetes.io/version: "16.4"
    spec:
      containers:
      - name: db
        image: postgres:16
