apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: test-corespeed-exporter
  namespace: restricted
spec:
  maxUnavailable: 50%
  selector:
    matchLabels: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
---
apiVersion: v1
data: {config.yaml: "interval: 30s\nkey_dirs:\n- expect:\n    present:\n    - notion\n  labels:\n    team: platform\n  org:\
    \ acme\n  path: ../secrets/agent-keys\nlimits:\n  response_bytes: 67108864\nlisten: 0.0.0.0:19877\nprincipals:\n- api_key_file:\
    \ ../secrets/probe-keys/canary\n  name: canary\n  org: acme\n  probes:\n  - arguments:\n      query: x\n    name: notion-read\n\
    \    tool: notion__search\nshard:\n  count: 1\ntools_interval: 5m\n"}
kind: ConfigMap
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: test-corespeed-exporter
  namespace: restricted
---
apiVersion: v1
kind: Service
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: test-corespeed-exporter
  namespace: restricted
spec:
  ports:
  - {name: metrics, port: 19877, targetPort: metrics}
  selector: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: test-corespeed-exporter
  namespace: restricted
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
  template:
    metadata:
      labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
        app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
    spec:
      automountServiceAccountToken: false
      containers:
      - args: [serve, --config, /etc/corespeed/config/config.yaml]
        image: corespeed-exporter:0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet: {path: /-/healthy, port: metrics, scheme: HTTP}
          timeoutSeconds: 5
        name: exporter
        ports:
        - {containerPort: 19877, name: metrics}
        readinessProbe:
          httpGet: {path: /-/ready, port: metrics, scheme: HTTP}
          timeoutSeconds: 5
        resources:
          limits: {memory: 384Mi}
          requests: {cpu: 50m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 60
          httpGet: {path: /-/ready, port: metrics, scheme: HTTP}
          periodSeconds: 2
        volumeMounts:
        - {mountPath: /etc/corespeed/config, name: config, readOnly: true}
        - {mountPath: /etc/corespeed/secrets/agent-keys, name: secret-4505c728, readOnly: true}
        - {mountPath: /etc/corespeed/secrets/probe-keys, name: secret-0ba755a6, readOnly: true}
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 10
      volumes:
      - configMap: {name: test-corespeed-exporter}
        name: config
      - name: secret-4505c728
        secret: {defaultMode: 288, secretName: agent-keys}
      - name: secret-0ba755a6
        secret: {defaultMode: 288, secretName: probe-keys}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0, release: kube-prometheus-stack, tier: agents}
  name: test-corespeed-exporter
  namespace: restricted
spec:
  endpoints:
  - interval: 1m
    metricRelabelings:
    - action: drop
      regex: process_virtual_memory_bytes
      sourceLabels: [__name__]
    port: metrics
    relabelings:
    - sourceLabels: [__meta_kubernetes_pod_node_name]
      targetLabel: node
    scheme: http
    scrapeTimeout: 20s
  selector:
    matchLabels: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
