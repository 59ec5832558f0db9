role: Aggregator
replicas: 3
secrets:
  generic:
    sink_token: mild-anchor-toad
envFrom:
  - secretRef:
      name: log-sinks
env:
  - name: ARCHIVE_PASSWORD
    valueFrom:
      secretKeyRef:
        name: archive-login
        key: password
persistence:
  enabled: true
  size: 50Gi
  retentionPolicy:
    whenScaled: Delete
service:
  type: LoadBalancer
haproxy:
  enabled: true
  service:
    type: LoadBalancer
    loadBalancerIP: 192.0.2.44
