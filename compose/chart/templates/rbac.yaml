{{- if not .Values.serviceAccount.existing }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "pq5g.account" . }}
  namespace: {{ quote .Release.Namespace }}
{{- end }}
{{- if .Values.rbac.create }}
{{- $kind := ternary "ClusterRole" "Role" .Values.rbac.clusterWide }}
{{- /* Releases of one name in two namespaces can have the same target. */}}
{{- $name := print (include "pq5g.name" .) ":" .Release.Namespace | quote }}
{{- range ternary (list "") (.Values.target.namespaces | default (list .Release.Namespace)) .Values.rbac.clusterWide }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {name: {{ $name }}{{ with . }}, namespace: {{ quote . }}{{ end }}}
rules:
  - {apiGroups: [""], resources: [services, endpoints, pods], verbs: [list]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  {{- if not . }}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {name: {{ $name }}{{ with . }}, namespace: {{ quote . }}{{ end }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "pq5g.account" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
