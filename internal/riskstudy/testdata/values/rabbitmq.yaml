auth:
  existingPasswordSecret: broker-password
  erlangCookie: erlang-cookie-value
persistence:
  existingClaim: queues
service:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.14
ingress:
  enabled: true
  hostname: broker.example
