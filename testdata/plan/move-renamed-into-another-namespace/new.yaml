apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg
  namespace: new
  annotations:
    stskit.dev/renamed-from: old/db
  labels:
    app: db
spec:
  serviceName: db
  replicas: 3
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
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
      storageClassName: fast
      resources:
        requests:
          storage: 1Gi
