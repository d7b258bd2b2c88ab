{{- if .Values.console.enabled }}
{{- $console := list . "console" }}
{{- if not .Values.console.tokenSecret }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "pq5g.tokenSecret" .) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "pq5g.metadata" $console | nindent 2 }}
data:
  token: {{ dig "data" "token" (randAlphaNum 32 | b64enc) $old | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pq5g.metadata" $console | nindent 2 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "pq5g.selector" $console | nindent 6 }}
  template:
    {{- include "pq5g.pod" $console | nindent 4 }}
        - name: token
          secret: {secretName: {{ include "pq5g.tokenSecret" . | quote }}, defaultMode: 288} # 0440
      containers:
        - {{- include "pq5g.container" $console | nindent 10 }}
            - {name: token, mountPath: /token, readOnly: true}
          command:
            - pq5g
            - serve
            - --listen=:8080
            - --results=/data/results
            - --token-file=/token/token
            {{- include "pq5g.names" (append $console "--allow-host") | trim | nindent 12 }}
            {{- range .Values.console.allowHosts }}
            - {{ print "--allow-host=" . | quote }}
            {{- end }}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "pq5g.metadata" $console | nindent 2 }}
spec:
  type: {{ .Values.console.service.type }}
  selector:
    {{- include "pq5g.selector" $console | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.console.service.port }}
      targetPort: http
      {{- with .Values.console.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
{{- end }}
