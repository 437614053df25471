apiVersion: apps.kruise.io/v1beta1
kind: StatefulSet
metadata:
  name: db
spec:
  updateStrategy: {type: OnDelete}
  volumeClaimTemplates:
  - metadata: {name: wal}
    spec: {resources: {requests: {storage: 2Gi}}}
