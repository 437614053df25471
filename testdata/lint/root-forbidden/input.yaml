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
      securityContext: {runAsNonRoot: true, runAsUser: 999}
      initContainers:
      - name: chown
        image: busybox:1
        securityContext: {runAsUser: 0}
      containers:
      - name: db
        image: postgres:16
