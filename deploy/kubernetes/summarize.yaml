# Summarizes the folder gate of the claim archive on the cluster of dask.yaml. For another, replace every "gate".
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: summary-gate}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: summarize-gate}
spec:
  template:
    metadata:
      labels: {app.kubernetes.io/name: dask, app.kubernetes.io/component: client}
    spec:
      # A run that fails is started again, and resumes.
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
      enableServiceLinks: false
      containers:
        - name: summarize
          image: edge-summarizer:0.2.0
          args: [summarize, /archive/gate, --camera=gate, --out=/data/summary, --cluster=tcp://dask:8786]
          env:
            # The time zone of the times in the files' names.
            - {name: TZ, value: UTC}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: archive, mountPath: /archive, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: archive, persistentVolumeClaim: {claimName: archive, readOnly: true}}
        - {name: data, persistentVolumeClaim: {claimName: summary-gate}}
        - {name: tmp, emptyDir: {}}
