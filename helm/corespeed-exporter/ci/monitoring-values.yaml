# Two replicas under kube-prometheus-stack, with tuned alerts and a principal that has a probe.
keySecrets:
  - name: agent-keys
    org: acme
    labels: { team: platform }
    expect:
      present: [notion]
      tools: [notion__get, { name: notion__search, input_schema: "a2c799262a3ce3c1" }]
      accounts: [{ connector: notion, account: docs }]
extraSecrets: [probe-keys]
config:
  interval: 30s
  tools_interval: 5m
  rate_limit: { requests: 600, per: 60s }
  accounts:
    - { connector: notion, team: docs, severity: critical, for: 0s }
    - { account: "sandbox-*", mute: { until: 2027-03-01, reason: dead sandboxes } }
  drills:
    - { org: acme, connector: notion, account: docs, until: 2027-01-05T15:00:00Z }
  limits: { response_bytes: 67108864 }
  principals:
    - name: canary
      org: acme
      api_key_file: ../secrets/probe-keys/canary
      probes:
        - { name: notion-read, tool: notion__search, arguments: { query: x } }
replicas: 2
service: { ipFamilyPolicy: PreferDualStack }
podDisruptionBudget: { enabled: true, maxUnavailable: 50% }

prometheusRelease: kube-prometheus-stack
serviceMonitor:
  enabled: true
  interval: 1m
  scrapeTimeout: 20s
  labels: { tier: agents }
  relabelings:
    - { sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node }
  metricRelabelings:
    - { sourceLabels: [__name__], regex: process_virtual_memory_bytes, action: drop }
prometheusRule:
  enabled: true
  labels: { tier: agents }
  runbookUrl: https://wiki.example.com/corespeed/runbooks
  alerts:
    CoreSpeedReauthDrift: { enabled: false }
    CoreSpeedAccountNeedsReauth: { for: 10m, severity: critical, labels: { pager: agents } }
    CoreSpeedReauthWave: { labels: { pager: agents } }
dashboards:
  enabled: true
  namespace: default
  labels: { tier: agents }
  annotations: { grafana_folder: CoreSpeed }
