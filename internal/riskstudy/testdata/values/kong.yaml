replicaCount: 3
env:
  database: postgres
  pg_host: db.shop.example
  pg_password:
    valueFrom:
      secretKeyRef:
        name: gateway-db
        key: password
  password: wide-olive-tram
secretVolumes: [gateway-cluster-cert]
proxy:
  loadBalancerIP: 192.0.2.41
  stream:
    - containerPort: 9000
      servicePort: 9000
admin:
  enabled: true
  type: LoadBalancer
  ingress:
    enabled: true
    hostname: admin.shop.example
    tls: admin-tls
udpProxy:
  enabled: true
  stream:
    - containerPort: 9053
      servicePort: 53
      protocol: UDP
ingressController:
  enabled: false
