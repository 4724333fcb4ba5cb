{{- if .Values.enabled }}
{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "listen" ":19877" }}
{{- $_ = set $config "shard" (dict "count" (int .Values.shards)) }}
{{- $keyDirs := list }}
{{- range .Values.keySecrets }}
{{- $keyDirs = append $keyDirs (set (omit . "name") "path" (printf "../secrets/%s" .name)) }}
{{- end }}
{{- $_ = set $config "key_dirs" $keyDirs }}
{{- /* The daemon applies some thresholds itself, so it must see the same ones as the rules. */}}
{{- range $name, $rule := .Values.prometheusRule.alerts }}
{{- with omit $rule "enabled" "for" "severity" "labels" }}
{{- $_ := mergeOverwrite $config (dict "alerts" (dict "rules" (dict $name .))) }}
{{- end }}
{{- end }}
{{- if include "corespeed.hasWebConfig" . }}
{{- $_ = set $config "web_config_file" "../web/web.yaml" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "corespeed.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
{{- if include "corespeed.hasWebConfig" . }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- mergeOverwrite (include "corespeed.metadata" . | fromYaml) (dict "name" (printf "%s-web" (include "corespeed.name" .))) | toYaml | nindent 2 }}
stringData:
  web.yaml: |
    {{- if .Values.web.tlsSecret }}
    tls_server_config:
      cert_file: ../tls/tls.crt
      key_file: ../tls/tls.key
    {{- end }}
    {{- with .Values.web.basicAuthUsers }}
    basic_auth_users:
      {{- toYaml . | nindent 6 }}
    {{- end }}
{{- end }}
{{- end }}
