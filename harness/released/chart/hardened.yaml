apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: corespeed
  namespace: restricted
spec:
  egress:
  - ports:
    - {port: 53, protocol: UDP}
    - {port: 53, protocol: TCP}
  - ports:
    - {port: 3128, protocol: TCP}
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
    ports:
    - {port: metrics, protocol: TCP}
  podSelector:
    matchLabels: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
  policyTypes: [Ingress, Egress]
---
apiVersion: v1
kind: Secret
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: corespeed-web
  namespace: restricted
stringData: {web.yaml: "tls_server_config:\n  cert_file: ../tls/tls.crt\n  key_file: ../tls/tls.key\nbasic_auth_users:\n \
    \ prometheus: $2b$10$IjsfBbQ1CeEII0J174jNI.4fSJodSS36fpIjzOGgmiP3NOdaehqMC\n"}
---
apiVersion: v1
data: {config.yaml: "account_labels: hash\nkey_dirs:\n- org: acme\n  path: ../secrets/acme-keys\n- org: beta\n  path: ../secrets/beta.keys\n\
    \  sources:\n  - connectors\nlisten: 0.0.0.0:19877\nshard:\n  count: 3\nweb_config_file: ../web/web.yaml\n"}
kind: ConfigMap
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: corespeed
  namespace: restricted
---
apiVersion: v1
kind: Service
metadata:
  annotations: {example.com/owner: platform}
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: corespeed
  namespace: restricted
spec:
  ports:
  - {name: metrics, port: 443, targetPort: metrics}
  selector: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: corespeed
  namespace: restricted
spec:
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
  serviceName: corespeed
  template:
    metadata:
      annotations: {example.com/owner: platform}
      labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
        app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0, tier: agents}
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels: {app.kubernetes.io/name: corespeed-exporter}
              topologyKey: kubernetes.io/hostname
            weight: 100
      automountServiceAccountToken: false
      containers:
      - args: [serve, --config, /etc/corespeed/config/config.yaml]
        env:
        - name: CORESPEED_EXPORTER_SHARD__INDEX
          valueFrom:
            fieldRef: {fieldPath: 'metadata.labels[''apps.kubernetes.io/pod-index'']'}
        - {name: HTTPS_PROXY, value: 'http://proxy.example.com:3128'}
        - {name: SSL_CERT_FILE, value: /etc/private-ca/ca.crt}
        image: platform/corespeed-exporter:0.1.0
        imagePullPolicy: Always
        livenessProbe:
          failureThreshold: 6
          httpGet: {path: /-/healthy, port: metrics, scheme: HTTPS}
          timeoutSeconds: 5
        name: exporter
        ports:
        - {containerPort: 19877, name: metrics}
        readinessProbe:
          httpGet: {path: /-/ready, port: metrics, scheme: HTTPS}
          timeoutSeconds: 5
        resources:
          limits: {memory: 512Mi}
          requests: {cpu: 200m, memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 60
          httpGet: {path: /-/ready, port: metrics, scheme: HTTPS}
          periodSeconds: 2
        volumeMounts:
        - {mountPath: /etc/corespeed/config, name: config, readOnly: true}
        - {mountPath: /etc/corespeed/secrets/acme-keys, name: secret-edb45bd9, readOnly: true}
        - {mountPath: /etc/corespeed/secrets/beta.keys, name: secret-367ca9c7, readOnly: true}
        - {mountPath: /etc/corespeed/tls, name: secret-b7e651cb, readOnly: true}
        - {mountPath: /etc/corespeed/web, name: secret-4b5e57f6, readOnly: true}
        - {mountPath: /etc/private-ca, name: private-ca, readOnly: true}
      enableServiceLinks: false
      imagePullSecrets:
      - {name: pull-secret}
      nodeSelector: {kubernetes.io/os: linux}
      priorityClassName: monitoring
      securityContext:
        fsGroup: 10001
        runAsGroup: 10001
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 10
      tolerations:
      - {key: monitoring, operator: Exists}
      topologySpreadConstraints:
      - labelSelector:
          matchLabels: {app.kubernetes.io/name: corespeed-exporter}
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap: {name: corespeed}
        name: config
      - name: secret-edb45bd9
        secret: {defaultMode: 288, secretName: acme-keys}
      - name: secret-367ca9c7
        secret: {defaultMode: 288, secretName: beta.keys}
      - name: secret-b7e651cb
        secret: {defaultMode: 288, secretName: corespeed-tls}
      - name: secret-4b5e57f6
        secret: {defaultMode: 288, secretName: corespeed-web}
      - configMap: {name: private-ca}
        name: private-ca
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels: {app.kubernetes.io/instance: test, app.kubernetes.io/managed-by: Helm, app.kubernetes.io/name: corespeed-exporter,
    app.kubernetes.io/version: 0.1.0, helm.sh/chart: corespeed-exporter-0.1.0}
  name: corespeed
  namespace: restricted
spec:
  endpoints:
  - basicAuth:
      password: {key: password, name: corespeed-scrape}
      username: {key: username, name: corespeed-scrape}
    interval: 30s
    port: metrics
    scheme: https
    scrapeTimeout: 10s
    tlsConfig:
      ca:
        secret: {key: ca.crt, name: corespeed-tls}
      serverName: corespeed.monitoring.svc
  selector:
    matchLabels: {app.kubernetes.io/instance: test, app.kubernetes.io/name: corespeed-exporter}
