apiVersion: monitoring.coreos.com/v1
kind: Alertmanager
metadata:
  name: main
spec:
  storage: # the operator would prefer the emptyDir, so that goes
    volumeClaimTemplate:
      spec: {resources: {requests: {storage: 1Gi}}}
