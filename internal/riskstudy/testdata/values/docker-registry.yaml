replicaCount: 2
persistence:
  enabled: true
  existingClaim: layers
secrets:
  haSharedSecret: tall-maple-signal
  htpasswd: builder:$2y$05$exampleexampleexampleexample
tlsSecretName: registry-tls
proxy:
  enabled: true
  username: mirror
  password: blue-canyon-wren
service:
  type: LoadBalancer
  port: 443
  loadBalancerIP: 192.0.2.32
ingress:
  enabled: true
  hosts: [images.shop.example]
  tls:
    - secretName: images-tls
      hosts: [images.shop.example]
garbageCollect:
  enabled: true
