# All that a bridge needs in order to observe a hub. The other two files add to this one.
apiVersion: v1
kind: Namespace
metadata:
  name: fleetfold
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fleetfold
  namespace: fleetfold
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fleetfold-read-only
rules:
  # make generate writes these rules from the descriptors in internal/products.
  - apiGroups: [cluster.kubernetes-fleet.io]
    resources:
      - memberclusters
    verbs: [list, watch]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources:
      - approvalrequests
      - clusterapprovalrequests
      - clusterresourcebindings
      - clusterresourceoverrides
      - clusterresourceoverridesnapshots
      - clusterresourceplacementdisruptionbudgets
      - clusterresourceplacementevictions
      - clusterresourceplacements
      - clusterresourcesnapshots
      - clusterschedulingpolicysnapshots
      - clusterstagedupdateruns
      - clusterstagedupdatestrategies
      - resourcebindings
      - resourceoverrides
      - resourceoverridesnapshots
      - resourceplacements
      - resourcesnapshots
      - schedulingpolicysnapshots
      - stagedupdateruns
      - stagedupdatestrategies
    verbs: [list, watch]
  - apiGroups: [fleet.azure.com]
    resources:
      - clusterresourceplacements
      - memberclusters
    verbs: [list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources:
      - managedclusters
      - placementdecisions
      - placements
    verbs: [list, watch]
  - apiGroups: [apps.open-cluster-management.io]
    resources:
      - placementrules
    verbs: [list, watch]
  - apiGroups: [policy.open-cluster-management.io]
    resources:
      - placementbindings
      - policies
      - policysets
    verbs: [list, watch]
  - apiGroups: [work.open-cluster-management.io]
    resources:
      - manifestworkreplicasets
      - manifestworks
    verbs: [list, watch]
  # End of what is generated.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fleetfold-read-only
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fleetfold-read-only
subjects:
  - kind: ServiceAccount
    name: fleetfold
    namespace: fleetfold
