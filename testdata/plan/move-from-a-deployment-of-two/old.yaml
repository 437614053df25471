apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
spec:
  replicas: 2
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
        - {name: files, mountPath: /var/lib/postgresql/data}
      volumes:
      - {name: files, persistentVolumeClaim: {claimName: db-files}}
