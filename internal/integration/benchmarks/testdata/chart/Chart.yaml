apiVersion: v2
name: mixed
version: 1.0.0
description: 40% ConfigMaps, 30% Services and 30% Deployments
