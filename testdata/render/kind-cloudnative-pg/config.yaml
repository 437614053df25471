apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: shop
spec:
  storage: {size: 20Gi}
  tablespaces:
  - name: archive
    storage: {size: 200Gi}
