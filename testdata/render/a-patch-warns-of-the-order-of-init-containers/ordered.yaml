apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  template:
    spec:
      initContainers:
      - {name: restore, image: restore}
      $setElementOrder/initContainers: [{name: restore}, {name: migrate}]
