apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata:
  name: logs
spec:
  nodeSets:
  - name: hot
    podTemplate:
      spec:
        containers:
        - name: elasticsearch
          env:
          - {name: TZ, value: UTC}
    volumeClaimTemplates:
    - metadata: {name: elasticsearch-data}
      spec: {resources: {requests: {storage: 200Gi}}}
