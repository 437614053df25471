apiVersion: stskit.dev/v1
kind: StatefulSetOverride
metadata:
  name: prod
spec:
  overrides:
  - target: {kind: RabbitmqCluster, name: mq}
    statefulSet:
      spec:
        template:
          spec: {priorityClassName: high}
