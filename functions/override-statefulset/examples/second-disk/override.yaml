apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: second-disk
  annotations:
    config.kubernetes.io/local-config: "true"
    config.kubernetes.io/function: |
      exec:
        path: stskit
spec:
  overrides:
  - target:
      name: rabbitmq
    statefulSet:
      spec:
        template:
          spec:
            containers:
            - name: rabbitmq
              volumeMounts:
              - name: quorum-wal
                mountPath: /var/lib/rabbitmq-wal
        volumeClaimTemplates:
        - metadata:
            name: quorum-wal
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests:
                storage: 5Gi
