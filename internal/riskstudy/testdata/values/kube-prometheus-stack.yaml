grafana:
  persistence:
    enabled: true
prometheus:
  service:
    type: LoadBalancer
  prometheusSpec:
    containers:
      - {name: proxy, image: proxy.example/proxy}
    storageSpec:
      volumeClaimTemplate:
        metadata: {name: metrics}
