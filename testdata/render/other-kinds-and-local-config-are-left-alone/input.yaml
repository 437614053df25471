apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: db
  labels:
    app: db
spec:
  updateStrategy: {type: OnDelete}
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
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels:
    app: db
  annotations:
    config.kubernetes.io/local-config: "true"
spec:
  serviceName: db
  replicas: 3
  updateStrategy: {type: OnDelete}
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
