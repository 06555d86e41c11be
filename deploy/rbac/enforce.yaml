# What --enforce needs besides read-only.yaml: to delete bindings, and to answer evictions.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetfold-enforce
rules:
  # make generate writes these rules from the descriptors in internal/products.
  - apiGroups: [placement.kubernetes-fleet.io]
    resources:
      - clusterresourcebindings
    verbs: [delete]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources:
      - clusterresourceplacementevictions/status
    verbs: [patch]
  # End of what is generated.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetfold-enforce
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetfold-enforce
subjects:
  - kind: ServiceAccount
    name: fleetfold
    namespace: fleetfold
