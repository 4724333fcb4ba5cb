{{- if .Values.enabled }}
{{- /* What values.schema.json cannot say, or cannot say without quoting a key. */ -}}
{{- if regexMatch "[^A-Za-z0-9]sk-csa?-" (toJson .Values) }}
{{- fail "a value looks like a CoreSpeed key; put keys in a Secret and name it in keySecrets" }}
{{- end }}
{{- if not (or .Values.keySecrets .Values.config.principals) }}
{{- fail "nothing to watch; set keySecrets or config.principals" }}
{{- end }}
{{- if gt (int .Values.shards) 1 }}
{{- if ne (int .Values.replicas) 1 }}
{{- fail "with shards above 1, replicas must be 1; install a second release for a second copy" }}
{{- end }}
{{- if semverCompare "<1.28.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "shards needs Kubernetes 1.28, which labels each pod with its ordinal" }}
{{- end }}
{{- end }}
{{- with .Values.serviceMonitor }}
{{- if and .enabled $.Values.web.basicAuthUsers (not .basicAuth) }}
{{- fail "web.basicAuthUsers needs serviceMonitor.basicAuth, or every scrape is refused" }}
{{- end }}
{{- if and .enabled $.Values.web.tlsSecret (not .tlsConfig) }}
{{- fail "web.tlsSecret needs serviceMonitor.tlsConfig, at least its serverName" }}
{{- end }}
{{- end }}
{{- end }}
