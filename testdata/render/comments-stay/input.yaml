# The main database.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels:
    app: db   # owned by the data team

spec:
  serviceName: db
  replicas: 3 # keep it odd
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
    spec:
      containers:
      - name: db
        image: postgres:16
