fullnameOverride: login
config:
  clientID: login-client
  clientSecret: client-secret-value
  cookieSecret: cookie-secret-value
htpasswdFile:
  enabled: true
  existingSecret: login-users
service:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.18
