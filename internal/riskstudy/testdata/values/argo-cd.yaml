configs:
  secret:
    githubSecret: webhook-secret
  repositories:
    shop:
      url: https://git.example/shop
      password: repository-password
server:
  service:
    type: LoadBalancer
