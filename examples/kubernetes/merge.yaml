# Merges the shards once the search has ended. Replace JOB_UID with the uid of the explore Job; see docs/kubernetes.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: merge
          image: orders-chaos:1
          args: [merge, /results/JOB_UID, --junit=/results/JOB_UID/junit.xml]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: results, mountPath: /results}
      volumes:
        - name: tmp
          emptyDir: {}
        - name: results
          persistentVolumeClaim: {claimName: kraftchaos-results}
