transformers: [disk.compiled.yaml]
