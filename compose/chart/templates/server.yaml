{{- if .Values.server.enabled }}
{{- $server := list . "server" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pq5g.metadata" $server | nindent 2 }}
spec:
  strategy: {type: Recreate} # each pod makes a new CA
  selector:
    matchLabels:
      {{- include "pq5g.selector" $server | nindent 6 }}
  template:
    {{- include "pq5g.pod" $server | nindent 4 }}
      containers:
        - {{- include "pq5g.container" $server | nindent 10 }}
          command:
            - pq5g
            - emulate
            - tls-server
            - --listen=0.0.0.0:{{ .Values.server.port }}
            - --write-ca=/data/server-ca.pem
            - --quiet
            {{- include "pq5g.names" (append $server "--name") | trim | nindent 12 }}
          args: {{ toJson .Values.server.args }}
          ports: [{name: tls, containerPort: {{ .Values.server.port }}}]
          readinessProbe: {tcpSocket: {port: tls}, periodSeconds: 2}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "pq5g.metadata" $server | nindent 2 }}
spec:
  selector:
    {{- include "pq5g.selector" $server | nindent 4 }}
  ports: [{name: tls, port: {{ .Values.server.port }}, targetPort: tls}]
{{- end }}
