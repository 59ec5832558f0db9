persistence:
  enabled: true
service:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.15
tempo:
  extraEnvFrom:
    - secretRef:
        name: bucket-credentials
