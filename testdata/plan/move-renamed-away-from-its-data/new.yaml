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
        env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        volumeMounts:
        - {name: data, mountPath: /data, subPathExpr: $(POD)}
        - {name: uploads, mountPath: /uploads}
      volumes:
      - {name: uploads, persistentVolumeClaim: {claimName: uploads}}
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: fast
      resources:
        requests:
          storage: 1Gi
