apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg
  namespace: old
  annotations:
    stskit.dev/renamed-from: db-pg
    renamed-from.stskit.dev/data-db: data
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
        image: app:1
        volumeMounts:
        - {name: data-db, mountPath: /data}
  volumeClaimTemplates:
  - metadata:
      name: data-db
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: fast
      resources:
        requests:
          storage: 1Gi
