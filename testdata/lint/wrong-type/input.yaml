apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels:
    app: db
    backup: on # nightly
spec:
  serviceName: db
  replicas: "3"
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
        env:
        - {name: VERSION, value: 1.10}
