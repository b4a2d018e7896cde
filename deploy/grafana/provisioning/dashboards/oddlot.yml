apiVersion: 1
providers:
  - name: oddlot
    type: file
    options:
      path: /etc/grafana/dashboards
