apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  volumeClaimTemplates:
  - metadata: {name: wal}
    spec: {resources: {requests: {storage: 20Gi}}}
