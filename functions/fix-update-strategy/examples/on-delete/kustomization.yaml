apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
metadata:
  name: on-delete
  annotations:
    config.kubernetes.io/local-config: "true"
resources:
- db.yaml
transformers:
- fix.yaml
