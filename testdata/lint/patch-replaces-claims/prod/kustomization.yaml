resources: [../base]
patches:
- path: disk.yaml
