apiVersion: v2
name: routes
version: 1.0.0
