{{/* At most 52 characters, so that a StatefulSet's revision label still fits in 63. */}}
{{- define "corespeed.name" -}}
{{- $chart := regexReplaceAll "[^a-z0-9-]" (lower .Chart.Name) "-" -}}{{- /* An alias may hold capitals and _. */ -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) -}}
{{- default $name .Values.fullnameOverride | trunc 52 | trimAll "-" -}}
{{- end }}

{{- define "corespeed.labelValue" -}}
{{- . | replace "+" "_" | trunc 63 | trimAll "-_." | quote -}}
{{- end }}

{{- define "corespeed.selector" -}}
app.kubernetes.io/name: {{ include "corespeed.labelValue" .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "corespeed.labels" -}}
{{ include "corespeed.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ include "corespeed.labelValue" (printf "%s-%s" .Chart.Name .Chart.Version) }}
{{- end }}

{{- define "corespeed.metadata" -}}
name: {{ include "corespeed.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "corespeed.labels" . | nindent 2 }}
{{- end }}

{{/* Metadata that the Prometheus operator selects by. Takes the root and the user's labels. */}}
{{- define "corespeed.operatorMetadata" -}}
{{- $root := first . -}}
{{- $metadata := include "corespeed.metadata" $root | fromYaml -}}
{{- with $root.Values.prometheusRelease }}{{ $_ := set $metadata.labels "release" . }}{{ end -}}
{{- mergeOverwrite $metadata (dict "labels" (last .)) | toYaml -}}
{{- end }}

{{- define "corespeed.hasWebConfig" -}}
{{- if or .Values.web.tlsSecret .Values.web.basicAuthUsers }}true{{ end -}}
{{- end }}
