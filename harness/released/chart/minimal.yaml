apiVersion: v1
data: {config.yaml: "key_dirs:\n- org: acme\n  path: ../secrets/corespeed-keys\nlisten: 0.0.0.0:19877\nshard:\n  count: 1\n"}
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
  replicas: 1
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
        - {mountPath: /etc/corespeed/secrets/corespeed-keys, name: secret-dacc07e0, readOnly: true}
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
      - name: secret-dacc07e0
        secret: {defaultMode: 288, secretName: corespeed-keys}
