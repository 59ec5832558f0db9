defaultRules:
  create: false
grafana:
  defaultDashboardsEnabled: false
  adminPassword: grafana-password
  persistence:
    enabled: true
  service:
    type: LoadBalancer
  ingress:
    enabled: true
    hosts:
      - graphs.example
prometheus:
  prometheusSpec:
    storageSpec:
      volumeClaimTemplate:
        spec:
          resources:
            requests:
              storage: 50Gi
