prefix: /
