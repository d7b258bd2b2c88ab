{{- if .Values.validation.enabled }}
{{- $validation := list . "validation" }}
{{- range .Values.target.namespaces | default (list .Release.Namespace) }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "pq5g.name" $ }}-{{ if gt (len .) 21 }}{{ trunc 14 . }}-{{ sha256sum . | trunc 6 }}{{ else }}{{ . }}{{ end }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "pq5g.selector" $validation | nindent 4 }}
spec:
  schedule: {{ quote $.Values.validation.schedule }}
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      backoffLimit: 0 # a gate that fails is a result
      activeDeadlineSeconds: 3600
      template:
        {{- include "pq5g.pod" $validation | nindent 8 }}
          restartPolicy: Never
          containers:
            - {{- include "pq5g.container" $validation | nindent 14 }}
              command:
                - pq5g
                - validate
                - --namespace={{ . }}
                - {{ print "--cluster-domain=" $.Values.target.clusterDomain | quote }}
                - --min-level={{ $.Values.validation.minLevel }}
                - --out=/data/$(POD).json
                - --out=/data/$(POD).html
                {{- with $.Values.credentials }}
                {{- if and .secret .ca }}
                - --ca=/credentials/ca.crt
                {{- end }}
                {{- if .clientCertificate }}
                {{- $_ := required "credentials.clientCertificate needs credentials.secret" .secret }}
                - --cert=/credentials/tls.crt
                - --key=/credentials/tls.key
                {{- end }}
                {{- end }}
              args: {{ toJson $.Values.validation.args }}
{{- end }}
{{- end }}
