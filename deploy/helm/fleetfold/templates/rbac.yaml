{{- if and (include "fleetfold.enabled" .) .Values.bridge.replicas }}
{{- $it := dict "root" . "component" "bridge" }}
{{- $granted := dict "read-only" true "enforce" .Values.bridge.enforce "record-resources" .Values.bridge.recordResources }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "fleetfold.metadata" $it | nindent 2 }}
{{- range $role, $rules := .Files.Get "roles.yaml" | fromYaml }}
{{- if get $granted $role }}
{{- $name := printf "fleetfold:%s:%s:%s" $.Release.Namespace $.Release.Name $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "fleetfold.labels" $it | nindent 4 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "fleetfold.labels" $it | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "fleetfold.name" $it }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
