apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: NAME
  labels:
    app: NAME
spec:
  serviceName: NAME
  replicas: 3
  selector:
    matchLabels:
      app: NAME
  template:
    metadata:
      labels:
        app: NAME
    spec:
      containers:
      - name: db
        image: postgres:16.4
        env:
        - name: OPTION_0
          value: "0"
        - name: OPTION_1
          value: "64"
        - name: OPTION_2
          value: "128"
        - name: OPTION_3
          value: "192"
        - name: OPTION_4
          value: "256"
        - name: OPTION_5
          value: "320"
        - name: OPTION_6
          value: "384"
        - name: OPTION_7
          value: "448"
        ports:
        - name: sql
          containerPort: 5432
        readinessProbe:
          tcpSocket:
            port: sql
        resources:
          requests: {cpu: 500m, memory: 1Gi}
        volumeMounts:
        - name: data
          mountPath: /var/lib/postgresql/data
        - name: wal
          mountPath: /var/lib/wal
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: fast
      resources:
        requests:
          storage: 10Gi # see the capacity plan
  - metadata:
      name: wal
    spec:
      accessModes: [ReadWriteOnce]
      storageClassName: fast
      resources:
        requests:
          storage: 10Gi # see the capacity plan
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
spec:
  clusterIP: None
  selector:
    app: NAME
  ports:
  - name: sql
    port: 5432
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
data:
  server.conf: |
    setting_number_0 = 0
    setting_number_1 = 1024
    setting_number_2 = 2048
    setting_number_3 = 3072
    setting_number_4 = 4096
    setting_number_5 = 5120
    setting_number_6 = 6144
    setting_number_7 = 7168
    setting_number_8 = 8192
    setting_number_9 = 9216
    setting_number_10 = 10240
    setting_number_11 = 11264
    setting_number_12 = 12288
    setting_number_13 = 13312
    setting_number_14 = 14336
    setting_number_15 = 15360
    setting_number_16 = 16384
    setting_number_17 = 17408
    setting_number_18 = 18432
    setting_number_19 = 19456
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: NAME
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: NAME
