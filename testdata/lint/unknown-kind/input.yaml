apiVersion: apps/v1
kind: Statefulset
metadata:
  name: db
spec:
  replicas: 3
---
apiVersion: app/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 3
---
apiVersion: apps.kruise.io/v1beta1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 3
