resources: [db.yaml]
