{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- /* Parsed and never passed through tpl, so that Prometheus's own templates stay intact. */}}
{{- $file := $.Files.Get "files/rules.yaml" | fromYaml }}
{{- range $group := required "files/rules.yaml must be a working symlink to alerts/rules.yaml" $file.groups }}
{{- $kept := list }}
{{- range $rule := $group.rules }}
{{- $override := get $.Values.prometheusRule.alerts (default "" $rule.alert) | default dict }}
{{- if $rule.alert }}
{{- $_ := mergeOverwrite $rule (pick $override "for" "labels") (dict "labels" (pick $override "severity")) }}
{{- with $.Values.prometheusRule.runbookUrl }}
{{- $_ = set $rule.annotations "runbook_url" (replace "docs/runbooks.md" . $rule.annotations.runbook_url) }}
{{- end }}
{{- end }}
{{- if dig "enabled" true $override }}{{ $kept = append $kept $rule }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "corespeed.operatorMetadata" (list $ .labels) | nindent 2 }}
spec:
  {{- toYaml $file | nindent 2 }}
{{- end }}
{{- end }}
