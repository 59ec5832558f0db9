apiVersion: v2
name: issuers
version: 1.0.0
