apiVersion: 1
providers:
  - name: corespeed
    type: file
    options:
      path: /etc/dashboards
