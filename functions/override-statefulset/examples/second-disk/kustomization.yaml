apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
metadata:
  name: second-disk
  annotations:
    config.kubernetes.io/local-config: "true"
resources:
- rabbitmq.yaml
transformers:
- override.yaml
