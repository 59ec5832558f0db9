mode: standalone
rootUser: storage-admin
rootPassword: storage-password
persistence:
  existingClaim: objects
tls:
  enabled: true
  certSecret: objects-tls
service:
  type: LoadBalancer
  annotations:
    metallb.io/loadBalancerIPs: 192.0.2.17
