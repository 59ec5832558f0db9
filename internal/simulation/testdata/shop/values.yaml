# The objects and hooks to render.
parts: []
# The content of the ConfigMaps and the Widget.
text: one
# Each workload's image, which decides how it ends.
images: {}
# The Deployment's selector, which is immutable.
selector: blue
replicas: 2
password: canary-default
# Has the Deployment mount a claim.
persistence: {enabled: false, claim: data}
service: {type: ClusterIP}
# The ConfigMaps, Secret and service account that the Deployment names.
reads: []
# Gives ConfigMap a the keep policy.
keep: false
mistake: ""
# What render.Owner would add, at a fraction of its cost.
owners: []
