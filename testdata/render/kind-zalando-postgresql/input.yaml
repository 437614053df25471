apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: shop-db
spec:
  teamId: shop
  numberOfInstances: 2
  postgresql: {version: "17"}
  volume:
    size: 10Gi
    storageClass: fast
  sidecars:
  - {name: exporter, image: "exporter:1"}
  - {name: shipper, image: "shipper:1"}
