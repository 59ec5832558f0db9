replicaCount: 2
env:
  existingSecret: museum-login
  existingSecretMappings:
    BASIC_AUTH_USER: user
    BASIC_AUTH_PASS: pass
persistence:
  enabled: true
  existingClaim: archives
  path: /srv/charts
gcp:
  secret:
    enabled: true
    name: bucket-login
service:
  type: LoadBalancer
  servicename: museum
  loadBalancerIP: 192.0.2.45
  externalPort: 80
