{{- if and .Values.persistence.enabled (not .Values.persistence.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "pq5g.metadata" (list . "data") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # the results outlast the release
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  resources: {requests: {storage: {{ quote .Values.persistence.size }}}}
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
