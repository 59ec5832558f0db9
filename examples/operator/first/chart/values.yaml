image: nginx:1.28
persistence:
  enabled: false
