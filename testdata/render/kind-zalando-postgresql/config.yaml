apiVersion: acid.zalan.do/v1
kind: postgresql
metadata:
  name: shop-db
spec:
  volume: {size: 20Gi}
  sidecars:
  - {name: shipper, image: "shipper:2"}
