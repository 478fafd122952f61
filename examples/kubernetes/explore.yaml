# A search in 10 shards, one for each index. See docs/kubernetes.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: explore
spec:
  completionMode: Indexed
  completions: 10 # Keep this equal to --shards.
  parallelism: 10
  backoffLimitPerIndex: 2
  activeDeadlineSeconds: 14400
  podFailurePolicy:
    rules:
      # A broken promise (1), bad input (2) or an inconclusive search (3) is an answer, which a retry could only hide.
      # The other shards go on.
      - action: FailIndex
        onExitCodes: {containerName: explore, operator: In, values: [1, 2, 3]}
      # An evicted or preempted pod is replaced, and uses up no retry.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget}]
      # A failed environment (4) is retried, as is any exit that no rule names, such as a kill for lack of memory.
      - action: Count
        onExitCodes: {containerName: explore, operator: In, values: [4]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pod's own init process then reaps whatever your program leaves behind.
      shareProcessNamespace: true
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: explore
          image: orders-chaos:1 # Built from the Dockerfile in this folder.
          args:
            - explore
            - orders.yaml
            - --seed=1000000 # Use another for each search.
            - --shards=10
            - --for=1h
            - --results=/results/$(JOB_UID)
            - --artifacts=/results/$(JOB_UID)/$(POD_NAME)
            # To judge your own program, add: --, producer, "{bootstrap}", "{topic}"
          env:
            - name: JOB_UID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          # There is no CPU limit, because a throttled broker misses its heartbeats.
          # Three nodes use about 500 MB, and the heap of each may grow to 512 MB. Add what your program needs.
          resources:
            requests: {cpu: "1", memory: 2560Mi}
            limits: {memory: 2560Mi}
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
