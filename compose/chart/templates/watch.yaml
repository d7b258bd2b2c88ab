{{- if .Values.watch.enabled }}
{{- $watch := list . "watch" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "pq5g.metadata" $watch | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "pq5g.selector" $watch | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "pq5g.selector" $watch | nindent 8 }}
    spec:
      {{- include "pq5g.placement" . | nindent 6 }}
      automountServiceAccountToken: false
      hostNetwork: true
      containers:
        - name: watch
          {{- include "pq5g.image" . | nindent 10 }}
          securityContext:
            runAsUser: 0 # Kubernetes gives no other user the capabilities that it adds
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL], add: [BPF, PERFMON, NET_ADMIN, NET_RAW]}
          command:
            - pq5g
            - watch
            - --format=json
            {{- range .Values.watch.interfaces }}
            - {{ print "--interface=" . | quote }}
            {{- end }}
          args: {{ toJson .Values.watch.args }}
{{- end }}
