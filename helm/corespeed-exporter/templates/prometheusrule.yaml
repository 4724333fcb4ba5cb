{{- if .Values.enabled }}
{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "corespeed.operatorMetadata" (list $ .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- include "corespeed.rules" . | nindent 2 }}
{{- end }}
{{- end }}
