apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 5
