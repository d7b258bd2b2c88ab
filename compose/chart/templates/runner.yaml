{{- if .Values.runner.enabled }}
{{- $runner := list . "runner" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "pq5g.metadata" $runner | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "pq5g.selector" $runner | nindent 6 }}
  template:
    {{- include "pq5g.pod" $runner | nindent 4 }}
      terminationGracePeriodSeconds: 1 # as PID 1, sleep ignores SIGTERM
      containers:
        - {{- include "pq5g.container" $runner | nindent 10 }}
          command: [sleep, infinity]
{{- end }}
