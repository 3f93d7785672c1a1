# One GPU for all cameras. Give each camera `model: {server: "triton:8001"}`. See docs/server.md.
apiVersion: v1
kind: Service
metadata: {name: triton}
spec:
  selector: {app.kubernetes.io/name: triton}
  ports:
    - {name: grpc, port: 8001}
    - {name: metrics, port: 8002}
---
# Triton checks nobody who calls, so only cameras may reach it. Its metrics are open to the cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: triton}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: triton}
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: edge-summarizer}}}]
      ports: [{port: 8001}]
    - from: [{namespaceSelector: {}}]
      ports: [{port: 8002}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: triton-cache}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 3Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: triton}
spec:
  # A new pod could not start while the old one holds the GPU.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: triton}
  template:
    metadata:
      labels: {app.kubernetes.io/name: triton}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # The cameras must have the same release and the same backbone.
        - name: prepare
          image: edge-summarizer:0.2.0
          args: [prepare, --triton=/models, --backbone=resnet152, --device=cuda]
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 3Gi}
          securityContext: &locked
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /data}
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:26.07-py3
          args:
            - tritonserver
            - --model-repository=/models
            - --allow-http=false
            - --exit-timeout-secs=5
            - --grpc-address=$(POD_IP)
            - --grpc-port=8001
            - --metrics-address=$(POD_IP)
            - --metrics-port=8002
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: ORT_DISABLE_TELEMETRY, value: "1"}
          startupProbe: {grpc: {port: 8001}, failureThreshold: 30}
          livenessProbe: {grpc: {port: 8001}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "1", memory: 3Gi}
            limits: {memory: 6Gi, nvidia.com/gpu: 1}
          securityContext: *locked
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, persistentVolumeClaim: {claimName: triton-cache}}
        - {name: models, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
