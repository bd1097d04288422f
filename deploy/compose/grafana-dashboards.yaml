apiVersion: 1
providers:
  - name: tooltrail
    folder: tooltrail
    type: file
    options: {path: /etc/grafana/dashboards}
