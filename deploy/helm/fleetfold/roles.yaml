# The rules of each role. A test keeps them equal to those of deploy/rbac.
read-only:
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
enforce:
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
record-resources:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
