{{- $audit := .Values.bridge.audit | default dict }}
{{- if and (include "fleetfold.enabled" .) .Values.bridge.replicas $audit.tokenSecret }}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetfold.metadata" (dict "root" . "component" "audit" "service" true) | nindent 2 }}
spec:
  {{- with $audit.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  # A bridge that is listing the hub is not ready, but takes events.
  publishNotReadyAddresses: true
  selector:
    {{- include "fleetfold.selector" (dict "root" . "component" "bridge") | nindent 4 }}
  ports:
    - {name: audit, port: 443, targetPort: audit}
{{- end }}
