# Compiled from disk.yaml by stskit. Change that file, and run `stskit compile`.
# format: 1, inputs: 2c1dd7f0937c1ba9adba4bc03fbabaa3
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: disk-1
target:
  group: apps
  kind: StatefulSet
  name: db
patch: |
  - {op: test, path: /spec/volumeClaimTemplates/1/metadata/name, value: wal}
  - {op: add, path: /spec/volumeClaimTemplates/1/spec/resources/requests/storage, value: 20Gi}
