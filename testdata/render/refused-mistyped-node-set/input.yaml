apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata:
  name: logs
spec:
  version: 8.15.0
  nodeSets:
  - name: masters
    count: 3
  - name: hot
    count: 4
    podTemplate:
      spec:
        containers:
        - name: elasticsearch
          env:
          - {name: ES_JAVA_OPTS, value: -Xmx4g}
    volumeClaimTemplates:
    - metadata:
        name: elasticsearch-data
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: fast
        resources:
          requests:
            storage: 100Gi # a week of logs
