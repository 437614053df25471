resources: [db.yaml]
transformers:
- disk.compiled.yaml
