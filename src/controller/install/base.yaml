apiVersion: v1
kind: Namespace
metadata:
  name: stskit-system
  labels:
    app.kubernetes.io/name: stskit
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stskit
  namespace: stskit-system
  labels:
    app.kubernetes.io/name: stskit
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stskit
  labels:
    app.kubernetes.io/name: stskit
rules:
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, update, patch, delete]
# It grows and guards PVCs.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, patch]
# It sets their reclaim policy, so that a deleted PVC is not a deleted disk.
- apiGroups: [""]
  resources: [persistentvolumes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
# It guards what a StatefulSet owns while that is replaced, and gives it to the new one.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [list, patch]
- apiGroups: [""]
  resources: [configmaps, services]
  verbs: [list, patch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch, patch]
# What a plan checks.
- apiGroups: [""]
  resources: [nodes, resourcequotas]
  verbs: [list]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get, list]
# It sets the caBundle of its own webhook.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [stskit]
  verbs: [list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stskit
  labels:
    app.kubernetes.io/name: stskit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: stskit}
subjects:
- {kind: ServiceAccount, name: stskit, namespace: stskit-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: stskit
  namespace: stskit-system
  labels:
    app.kubernetes.io/name: stskit
rules:
# The records of the changes that are under way. Let nobody else write here.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [stskit-webhook]
  verbs: [list, watch, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: stskit
  namespace: stskit-system
  labels:
    app.kubernetes.io/name: stskit
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: stskit}
subjects:
- {kind: ServiceAccount, name: stskit, namespace: stskit-system}
---
# The controller fills it in.
apiVersion: v1
kind: Secret
metadata:
  name: stskit-webhook
  namespace: stskit-system
  labels:
    app.kubernetes.io/name: stskit
