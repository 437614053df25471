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
              readinessProbe:
                exec: {command: [pg_isready]}
