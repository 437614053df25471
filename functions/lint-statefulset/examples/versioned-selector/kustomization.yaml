apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
metadata:
  name: versioned-selector
  annotations:
    config.kubernetes.io/local-config: "true"
resources:
- db.yaml
transformers:
- lint.yaml
