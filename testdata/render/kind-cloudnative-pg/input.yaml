apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: shop
spec:
  instances: 3
  storage:
    size: 10Gi
    storageClass: fast
  tablespaces:
  - name: archive
    storage:
      size: 100Gi
      storageClass: slow
  - name: indexes
    storage:
      size: 20Gi
