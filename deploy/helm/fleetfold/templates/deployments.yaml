{{- if include "fleetfold.enabled" . }}
{{- if eq (empty .Values.nats.url) (empty .Values.nats.urlSecret) }}
{{- fail "set either nats.url or nats.urlSecret: the chart runs no NATS server" }}
{{- end }}
{{- $files := include "fleetfold.natsFiles" .Values.nats | fromYaml }}
{{- $audit := .Values.bridge.audit | default dict }}
{{- if ne (empty $audit.tokenSecret) (empty $audit.certificateSecret) }}
{{- fail "the audit webhook needs both bridge.audit.tokenSecret and bridge.audit.certificateSecret" }}
{{- end }}
{{- range $component := list "bridge" "worker" "web" }}
{{- $own := get $.Values $component }}
{{- $it := dict "root" $ "component" $component }}
{{- $audited := and (eq $component "bridge") $audit.tokenSecret }}
{{- if $own.replicas }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetfold.metadata" $it | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  selector:
    matchLabels:
      {{- include "fleetfold.selector" $it | nindent 6 }}
  template:
    metadata:
      # The chart's own labels win, since its selectors rest on them.
      labels: {{ merge (include "fleetfold.labels" $it | fromYaml) ($.Values.podLabels | default dict) | toJson }}
      {{- with $.Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- if eq $component "bridge" }}
      serviceAccountName: {{ include "fleetfold.name" $it }}
      {{- end }}
      automountServiceAccountToken: {{ eq $component "bridge" }}
      # A Service's variables could collide with the FLEETFOLD_ ones that set flags.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: {{ $component }}
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            {{- include "fleetfold.args" $it | nindent 12 }}
            - --listen=:8080
            - --log-format=json
            {{- range $flag, $file := $files }}
            - --{{ $flag }}=/etc/fleetfold/{{ $file.key }}
            {{- end }}
            {{- if $audited }}
            - --audit-listen=:8443
            - --audit-cert=/etc/fleetfold-audit/tls.crt
            - --audit-key=/etc/fleetfold-audit/tls.key
            {{- end }}
            {{- if $own.notifySecret }}
            - --notify=/etc/fleetfold-notify/notify.yaml
            {{- end }}
            {{- range $own.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: FLEETFOLD_NATS
              {{- with $.Values.nats.urlSecret }}
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: url}
              {{- else }}
              value: {{ quote $.Values.nats.url }}
              {{- end }}
            {{- with $own.tokenSecret }}
            - name: FLEETFOLD_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: token}
            {{- end }}
            {{- if $audited }}
            - name: FLEETFOLD_AUDIT_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote $audit.tokenSecret }}, key: token}
            {{- end }}
            {{- range $.Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- if and $.Values.archive.envSecret (ne $component "bridge") }}
          envFrom:
            - secretRef: {name: {{ quote $.Values.archive.envSecret }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- if $audited }}
            - {name: audit, containerPort: 8443}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /tmp}
          {{- if $files }}
            - {name: nats, mountPath: /etc/fleetfold, readOnly: true}
          {{- end }}
          {{- if $audited }}
            - {name: audit, mountPath: /etc/fleetfold-audit, readOnly: true}
          {{- end }}
          {{- if $own.notifySecret }}
            - {name: notify, mountPath: /etc/fleetfold-notify, readOnly: true}
          {{- end }}
      volumes:
        # The page keeps its index here.
        - {name: cache, emptyDir: {}}
          {{- if $files }}
        - name: nats
          projected:
            sources:
              {{- range $files }}
              - secret: {name: {{ quote .secret }}, items: [{key: {{ .key }}, path: {{ .key }}}]}
              {{- end }}
          {{- end }}
          {{- if $audited }}
        - name: audit
          secret: {secretName: {{ quote $audit.certificateSecret }}}
          {{- end }}
          {{- with $own.notifySecret }}
        - name: notify
          secret: {secretName: {{ quote . }}}
          {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "fleetfold.selector" $it | nindent 14 }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with $.Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with $.Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with $.Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
