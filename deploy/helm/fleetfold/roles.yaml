# The rules of each role. A test keeps them equal to those of deploy/rbac and to the kinds that the bridge reads.
read-only:
  - apiGroups: [cluster.kubernetes-fleet.io]
    resources: [memberclusters]
    verbs: [list, watch]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources:
      - clusterresourcebindings
      - clusterresourceplacementdisruptionbudgets
      - clusterresourceplacementevictions
      - clusterresourceplacements
      - clusterresourcesnapshots
      - clusterschedulingpolicysnapshots
      - resourcebindings
      - resourceplacements
      - resourcesnapshots
      - schedulingpolicysnapshots
    verbs: [list, watch]
  - apiGroups: [fleet.azure.com]
    resources: [clusterresourceplacements, memberclusters]
    verbs: [list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters, placementdecisions, placements]
    verbs: [list, watch]
  - apiGroups: [apps.open-cluster-management.io]
    resources: [placementrules]
    verbs: [list, watch]
  - apiGroups: [policy.open-cluster-management.io]
    resources: [placementbindings, policies, policysets]
    verbs: [list, watch]
enforce:
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [clusterresourcebindings]
    verbs: [delete]
  - apiGroups: [placement.kubernetes-fleet.io]
    resources: [clusterresourceplacementevictions/status]
    verbs: [patch]
record-resources:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
