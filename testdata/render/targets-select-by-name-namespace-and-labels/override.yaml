apiVersion: stskit.dev/v1
kind: StatefulSetOverride
spec:
  overrides:
  - target: {name: "pg-*", namespace: prod}
    statefulSet: {spec: {replicas: 2}}
  - target: {labelSelector: "tier in (memory)"}
    statefulSet: {spec: {replicas: 3}}
  - target: {name: mq}
    statefulSet: {spec: {replicas: 4}}
  - target: {name: absent, optional: true}
    statefulSet: {spec: {replicas: 5}}
