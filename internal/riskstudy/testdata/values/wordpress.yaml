replicaCount: 2
wordpressPassword: green-harbour-fox
smtpHost: smtp.shop.example
smtpUser: blog
smtpPassword: round-pebble-lark
extraEnvVarsSecret: blog-keys
persistence:
  existingClaim: uploads
service:
  loadBalancerIP: 192.0.2.33
ingress:
  enabled: true
  hostname: blog.shop.example
  tls: true
  extraHosts:
    - name: news.shop.example
      path: /
mariadb:
  architecture: replication
  auth:
    rootPassword: north-candle-elk
    password: south-ribbon-yak
    replicationPassword: east-barrel-jay
  primary:
    persistence:
      existingClaim: posts
  secondary:
    replicaCount: 2
