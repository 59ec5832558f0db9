controller:
  admin:
    existingSecret: ci-admin
  serviceType: LoadBalancer
  loadBalancerIP: 192.0.2.13
  ingress:
    enabled: true
    hostName: ci.example
persistence:
  existingClaim: ci-home
