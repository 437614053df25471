apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: bd
spec:
  replicas: 5
