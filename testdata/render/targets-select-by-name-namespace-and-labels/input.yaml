apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg-a
  namespace: prod
spec:
  replicas: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pg-b
  namespace: test
spec:
  replicas: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: cache
  namespace: prod
  labels: {tier: memory}
spec:
  replicas: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: prod-mq
  namespace: prod
  annotations:
    internal.config.kubernetes.io/previousKinds: StatefulSet
    internal.config.kubernetes.io/previousNames: mq
    internal.config.kubernetes.io/previousNamespaces: prod
spec:
  replicas: 1
