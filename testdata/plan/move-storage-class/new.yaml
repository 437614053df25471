apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations:
    stskit.dev/move-data: cheaper disks
  labels:
    app: db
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
        volumeMounts:
        - {name: data, mountPath: /data}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: slow
      resources:
        requests:
          storage: 1Gi
