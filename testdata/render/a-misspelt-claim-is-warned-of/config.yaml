apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  volumeClaimTemplates:
  - metadata: {name: dta}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}
