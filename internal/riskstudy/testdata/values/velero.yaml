credentials:
  existingSecret: backup-credentials
deployNodeAgent: true
snapshotsEnabled: false
backupsEnabled: false
