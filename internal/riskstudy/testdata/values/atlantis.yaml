orgAllowlist: git.example/shop/*
github:
  user: deployer
  token: access-token
  secret: webhook-secret
basicAuth:
  username: admin
  password: web-password
awsSecretName: cloud-credentials
service:
  type: LoadBalancer
ingress:
  host: plans.example
