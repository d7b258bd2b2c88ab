{{/* Short enough for a CronJob's name, which has at most 52 characters. Helm's limit for a release's is 53. */}}
{{- define "pq5g.name" -}}
{{- $name := ternary .Release.Name (printf "%s-pq5g" .Release.Name) (contains "pq5g" .Release.Name) | replace "." "-" }}
{{- if gt (len $name) 30 }}{{ printf "%s-%s" (trunc 23 $name | trimSuffix "-") (sha256sum $name | trunc 6) }}{{ else }}{{ $name }}{{ end }}
{{- end }}

{{- define "pq5g.account" -}}
{{ .Values.serviceAccount.existing | default (include "pq5g.name" .) | quote }}
{{- end }}

{{- define "pq5g.tokenSecret" -}}
{{ .Values.console.tokenSecret | default (printf "%s-console" (include "pq5g.name" .)) }}
{{- end }}

{{/* These take a list: the root, and the component's name. */}}

{{- define "pq5g.selector" -}}
app.kubernetes.io/name: pq5g
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "pq5g.metadata" -}}
name: {{ include "pq5g.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "pq5g.selector" . | nindent 2 }}
{{- end }}

{{/* The flags that give a component the names of its Service. It takes the flag as a third item. */}}
{{- define "pq5g.names" -}}
{{- $ := first . }}
{{- $service := printf "%s-%s" (include "pq5g.name" $) (index . 1) }}
{{- $flag := last . }}
{{- range list "" (print "." $.Release.Namespace) (print "." $.Release.Namespace ".svc") (print "." $.Release.Namespace ".svc." $.Values.target.clusterDomain) }}
- {{ print $flag "=" $service . | quote }}
{{- end }}
{{- end }}

{{- define "pq5g.image" -}}
image: {{ .Values.image.digest | empty | ternary (print .Values.image.repository ":" (toString .Values.image.tag)) (print .Values.image.repository "@" .Values.image.digest) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
{{- end }}

{{- define "pq5g.placement" -}}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
enableServiceLinks: false
{{- end }}

{{/* The start of a pod's template, up to its volumes, to which more can be added. It takes the list too. */}}
{{- define "pq5g.pod" -}}
{{- $ := first . -}}
metadata:
  labels:
    {{- include "pq5g.selector" . | nindent 4 }}
    pq5g/data: {{ $.Release.Name | quote }}
spec:
  {{- include "pq5g.placement" $ | nindent 2 }}
  serviceAccountName: {{ include "pq5g.account" $ }}
  automountServiceAccountToken: {{ ne (last .) "server" }}
  securityContext: {{ toJson $.Values.podSecurityContext }}
  {{- if and $.Values.persistence.enabled (eq $.Values.persistence.accessMode "ReadWriteOnce") }}
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector: {matchLabels: {pq5g/data: {{ $.Release.Name | quote }}}}
  {{- end }}
  volumes:
    - name: tmp
      emptyDir: {}
    - name: data
      {{- if $.Values.persistence.enabled }}
      persistentVolumeClaim: {claimName: {{ $.Values.persistence.existingClaim | default (print (include "pq5g.name" $) "-data") | quote }}}
      {{- else }}
      emptyDir: {}
      {{- end }}
    {{- with $.Values.credentials.secret }}
    - name: credentials
      secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
    {{- end }}
{{- end }}

{{/* The start of a container, up to its mounts, to which more can be added. */}}
{{- define "pq5g.container" -}}
{{- $ := first . -}}
name: {{ last . }}
{{ include "pq5g.image" $ }}
securityContext: {{ toJson $.Values.securityContext }}
workingDir: /data
env:
  - {name: HOME, value: /tmp}
  - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  - {name: data, mountPath: /data}
  {{- if and $.Values.credentials.secret (ne (last .) "server") }}
  - {name: credentials, mountPath: /credentials, readOnly: true}
  {{- end }}
{{- end }}
