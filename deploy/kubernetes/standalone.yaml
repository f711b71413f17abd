# Two relays on one outbox: one delivers, and the other stands by. Both are ready.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: relay
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: relay}
  template:
    metadata:
      labels: {app.kubernetes.io/name: relay}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: relay}
      containers:
        - name: relay
          image: registry.example.com/outbox-relay:VERSION
          args: [run]
          env:
            - name: RELAY_DATABASE_URL
              valueFrom: {secretKeyRef: {name: relay, key: database-url}}
            - name: RELAY_AMQP_URL
              valueFrom: {secretKeyRef: {name: relay, key: amqp-url}}
            - name: RELAY_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: relay, key: admin-token, optional: true}}
            - {name: RELAY_TOPOLOGY, value: /etc/relay/topology.yaml}
          ports:
            - {name: relay-http, containerPort: 9640}
          volumeMounts:
            - {name: topology, mountPath: /etc/relay, readOnly: true}
          # /healthz fails only when a restart would help, never for an outage of either server.
          livenessProbe:
            httpGet: {path: /healthz, port: relay-http}
            timeoutSeconds: 5
          # Stops a rollout whose new relays cannot reach their servers.
          readinessProbe:
            httpGet: {path: /readyz, port: relay-http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: topology
          configMap: {name: relay-topology}
---
apiVersion: v1
kind: Service
metadata:
  name: relay
  labels: {app.kubernetes.io/name: relay}
spec:
  selector: {app.kubernetes.io/name: relay}
  # The dashboard and the metrics matter most during an outage, when no relay is ready.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9640, targetPort: relay-http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: relay
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: relay}
