apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - statefulSet:
      spec:
        template:
          spec:
            containers:
            - name: db
              volumeMounts:
              - {mountPath: /wal, $patch: delete}
        volumeClaimTemplates:
        - {metadata: {name: wal}, $patch: delete}
