apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  template:
    spec:
      containers:
      - name: db
        volumeMounts:
        - {name: wal, mountPath: /var/wal}
