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
        args: [--join=db-0.db:5432]
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  selector: {app: db}
