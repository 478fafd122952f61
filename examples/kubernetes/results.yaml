# The volume that all shards write to. Its storage class must support ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: kraftchaos-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
