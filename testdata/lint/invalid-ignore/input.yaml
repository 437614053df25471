apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels:
    app: db
  annotations:
    ignore.stskit.dev/zero-grace-periods: it holds no state
spec:
  serviceName: db
  replicas: 3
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
        image: postgres:16
