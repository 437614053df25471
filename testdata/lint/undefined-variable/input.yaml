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
      - name: logs
        hostPath: {path: /var/log/db}
      containers:
      - name: db
        image: postgres:16
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        volumeMounts:
        - {name: logs, mountPath: /logs, subPathExpr: $(PODNAME)}
