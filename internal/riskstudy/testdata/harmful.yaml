# The upgrades and edits that really do lasting harm, and so must be held. The labels are a model's.
prometheus 20.1.0 default: Alertmanager moves to a subchart, and starts on a new claim without its silences.
prometheus 20.1.0 production: The same, and its load balancer is replaced by one with another address.
prometheus /server/statefulSet/enabled: The StatefulSet ignores existingClaim, and starts on a new claim.
redis /sentinel/enabled: Other StatefulSets start on new claims, and the load balancer goes.
mongodb /externalAccess/hidden/enabled: With no addresses given, the chart leaves out the StatefulSet of the hidden members, which has claims.
nextcloud /internalDatabase/enabled: It leaves its PostgreSQL database for an empty SQLite file.
