# One camera, called gate. For another, replace every "gate". docs/deployment.md shows how to make its secret.
apiVersion: v1
kind: ConfigMap
metadata: {name: camera-gate}
data:
  camera.yaml: |
    camera:
      name: gate
      url: rtsp://192.0.2.10/stream1
      username: viewer
    publish:
      endpoint: tcp://0.0.0.0:5555
      secret_key_file: /run/credentials/camera.key_secret
      allowed_keys: [SUBSCRIBER_PUBLIC_KEY]
    metrics:
      listen: 0.0.0.0:9555
---
apiVersion: v1
kind: Service
metadata: {name: camera-gate}
spec:
  selector: {camera: gate}
  ports:
    - {name: keyframes, port: 5555}
    - {name: catch-up, port: 5556}
    - {name: metrics, port: 9555}
---
# A StatefulSet never runs two pods on one state folder.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: camera-gate}
spec:
  serviceName: camera-gate
  selector:
    matchLabels: {camera: gate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: edge-summarizer, camera: gate}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: daemon
          image: edge-summarizer:0.2.0
          env:
            # Not the image's /run/secrets, where Kubernetes mounts its own.
            - {name: CREDENTIALS_DIRECTORY, value: /run/credentials}
          ports:
            - {name: metrics, containerPort: 9555}
          # /livez fails when the daemon hangs, not when the camera is down.
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 3Gi}  # with room for the trainer, or for the model's export
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/edge-summarizer}
            - {name: secret, mountPath: /run/credentials}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: camera-gate}}
        - {name: secret, secret: {secretName: camera-gate, defaultMode: 0440}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
