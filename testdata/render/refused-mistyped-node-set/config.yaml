apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata:
  name: logs
spec:
  nodeSets:
  - name: hto
    config: {node.roles: [data]}
