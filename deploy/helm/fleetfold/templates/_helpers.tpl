{{/* Helm keeps a release's name to 53 characters, which leaves room for a component's. A Service's name can have no dot, and no digit first. */}}
{{- define "fleetfold.name" -}}
{{ if .service }}{{ regexReplaceAll "^[0-9]" (replace "." "-" .root.Release.Name) "r${0}" }}{{ else }}{{ .root.Release.Name }}{{ end }}-{{ .component }}
{{- end }}

{{- define "fleetfold.selector" -}}
app.kubernetes.io/name: fleetfold
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "fleetfold.labels" -}}
{{ include "fleetfold.selector" . }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
helm.sh/chart: {{ .root.Chart.Name }}-{{ .root.Chart.Version }}
{{- end }}

{{- define "fleetfold.metadata" -}}
name: {{ include "fleetfold.name" . }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "fleetfold.labels" . | nindent 2 }}
{{- end }}

{{/* The files that NATS clients read: each one's flag, Secret and key. */}}
{{- define "fleetfold.natsFiles" -}}
{{- with .credentialsSecret }}
nats-creds: {secret: {{ quote . }}, key: nats.creds}
{{- end }}
{{- with .nkeySecret }}
nats-nkey: {secret: {{ quote . }}, key: nats.nk}
{{- end }}
{{- with .caSecret }}
nats-ca: {secret: {{ quote . }}, key: ca.crt}
{{- end }}
{{- with .certificateSecret }}
nats-cert: {secret: {{ quote . }}, key: tls.crt}
nats-key: {secret: {{ quote . }}, key: tls.key}
{{- end }}
{{- end }}

{{/* The arguments that differ between the components. */}}
{{- define "fleetfold.args" -}}
{{- $values := .root.Values -}}
{{- if eq .component "web" -}}
- serve
- --hub={{ $values.hub }}
{{- if $values.web.behindProxy }}
- --behind-proxy
{{- else if not $values.web.tokenSecret }}
{{- fail "the page needs web.tokenSecret, or web.behindProxy if a proxy checks who may look" }}
{{- end }}
{{- else -}}
- {{ .component }}
- --replicas={{ $values.nats.replicas }}
{{- with $values.nats.maxStreamBytes }}
- --max-stream-bytes={{ . }}
{{- end }}
{{- end }}
{{- if and (eq .component "worker") $values.archive.to }}
- {{ printf "--archive-to=%s" $values.archive.to | quote }}
- --keep={{ $values.archive.keep }}
{{- end }}
{{- if eq .component "bridge" }}
- --hub={{ $values.hub }}
- --rules={{ $values.bridge.rules }}
{{- if $values.bridge.enforce }}
- --enforce
{{- end }}
{{- if $values.bridge.recordResources }}
- --record-resources
{{- end }}
{{- end }}
{{- end }}

{{/* Empty if the chart is switched off. An upgrade that reuses older values has no such key. */}}
{{- define "fleetfold.enabled" -}}
{{- if ne (toString .Values.enabled) "false" }}true{{ end }}
{{- end }}
