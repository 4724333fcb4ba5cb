{{- if .Values.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "corespeed.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.service.ipFamilyPolicy }}
  ipFamilyPolicy: {{ . }}
  {{- end }}
  selector:
    {{- include "corespeed.selector" . | nindent 4 }}
  ports:
    - { name: metrics, port: {{ int .Values.service.port }}, targetPort: metrics }
{{- end }}
