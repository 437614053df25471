apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
metadata:
  name: grow-and-hold
  annotations:
    config.kubernetes.io/local-config: "true"
resources:
- db.yaml
transformers:
- override.yaml
