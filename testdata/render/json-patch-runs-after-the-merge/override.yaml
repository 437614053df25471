apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - statefulSet: {spec: {replicas: 5}}
    jsonPatch:
    - {op: test, path: /spec/replicas, value: 5}
    - {op: add, path: /spec/template/spec/containers/0/args, value: [--verbose]}
