apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - target: {kind: Elasticsearch}
    statefulSet:
      spec:
        nodeSets:
        - name: "*"
          volumeClaimTemplates:
          - metadata: {name: "*"}
            spec: {storageClassName: encrypted}
