clusterName: catalogue
nodeGroup: data
replicas: 5
createCert: false
secret:
  password: pale-thistle-boat
secretMounts:
  - name: certs
    secretName: catalogue-tls
    path: /usr/share/elasticsearch/config/certs
keystore:
  - secretName: snapshot-keys
volumeClaimTemplate:
  resources:
    requests:
      storage: 200Gi
persistence:
  enabled: true
service:
  type: LoadBalancer
  loadBalancerIP: 192.0.2.43
ingress:
  enabled: true
  hosts:
    - host: search.shop.example
      paths: [{path: /}]
  tls:
    - secretName: search-tls
      hosts: [search.shop.example]
