# What --record-resources needs besides read-only.yaml. A placement can select any kind, so this
# lets the bridge read everything on the hub, Secrets included. It records no payload.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetfold-record-resources
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetfold-record-resources
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetfold-record-resources
subjects:
  - kind: ServiceAccount
    name: fleetfold
    namespace: fleetfold
