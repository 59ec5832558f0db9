global:
  domain: cd.example
configs:
  secret:
    githubSecret: webhook-shared-secret
    argocdServerAdminPassword: not-a-real-hash
    argocdServerAdminPasswordMtime: "2025-01-01T00:00:00Z"
  repositories:
    shop:
      url: https://git.example/shop
      username: deployer
      password: repository-password
server:
  service:
    type: LoadBalancer
    loadBalancerIP: 192.0.2.10
  ingress:
    enabled: true
repoServer:
  envFrom:
    - secretRef:
        name: plugin-credentials
  volumes:
    - name: cache
      persistentVolumeClaim:
        claimName: repo-cache
crds:
  install: false
