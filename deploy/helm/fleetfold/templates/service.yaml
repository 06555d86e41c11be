{{- if and (include "fleetfold.enabled" .) .Values.web.replicas }}
{{- $it := dict "root" . "component" "web" "service" true }}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetfold.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "fleetfold.selector" $it | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
