{{- if .Values.enabled }}
{{- if .Values.dashboards.enabled }}
{{- $files := .Files.Glob "files/dashboards/*.json" }}
{{- if not $files }}{{ fail "files/dashboards is missing from this copy of the chart" }}{{ end }}
{{- range $path, $_ := $files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-%s" (include "corespeed.name" $) (base $path | trimSuffix ".json") }}
  namespace: {{ default $.Release.Namespace $.Values.dashboards.namespace | quote }}
  labels:
    {{- merge (include "corespeed.labels" $ | fromYaml) $.Values.dashboards.labels | toYaml | nindent 4 }}
  {{- with $.Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  # The sidecar writes every chart's files into one folder, so the name must be ours alone.
  corespeed-{{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
