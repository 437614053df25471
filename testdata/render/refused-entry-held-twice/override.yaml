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
              env: [{name: A, value: three}]
