# A Dask cluster for summarize.yaml. It needs a claim called archive, which holds the video and which many nodes
# can read. See docs/files.md.
apiVersion: v1
kind: Service
metadata: {name: dask}
spec:
  selector: {app.kubernetes.io/name: dask, app.kubernetes.io/component: scheduler}
  ports:
    - {name: scheduler, port: 8786}
---
# Dask runs any code that reaches its ports, so only its own pods may reach them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: dask}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: dask}
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: dask}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-scheduler}
spec:
  # Two schedulers behind one address would divide the workers between them.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: dask, app.kubernetes.io/component: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dask, app.kubernetes.io/component: scheduler}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      # Kubernetes would set DASK_PORT and more, which Dask reads as its own settings.
      enableServiceLinks: false
      containers:
        - name: scheduler
          image: edge-summarizer:0.2.0
          command: [dask, scheduler, --host=$(POD_IP), --port=8786, --no-dashboard, --dashboard-address=127.0.0.1:0]
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}  # the pictures of finished batches pass through it
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dask-worker}
spec:
  replicas: 4  # each uses one core
  selector:
    matchLabels: {app.kubernetes.io/name: dask, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dask, app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      enableServiceLinks: false
      containers:
        - name: worker
          image: edge-summarizer:0.2.0
          # Kubernetes restarts a worker that dies, so it needs no nanny.
          command:
            - dask
            - worker
            - tcp://dask:8786
            - --host=$(POD_IP)
            - --nthreads=1
            - --no-nanny
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}  # with room for the models' export
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: archive, mountPath: /archive, readOnly: true}
            - {name: cache, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: archive, persistentVolumeClaim: {claimName: archive, readOnly: true}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
