# A relay in each of the application's pods (Kubernetes 1.29 or later). One delivers, and the rest stand by.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: shop}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shop}
    spec:
      # The application's shutdown and then the relay's must both fit.
      terminationGracePeriodSeconds: 60
      initContainers:
        # It has no readiness or startup probe on purpose. Either would tie the application's pod to
        # the broker, and the application needs only its database to enqueue.
        - name: relay
          image: registry.example.com/outbox-relay:VERSION
          # This makes it a native sidecar, which is stopped only after the application has exited.
          restartPolicy: Always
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
      containers:
        - name: shop
          image: registry.example.com/your-application:VERSION
      volumes:
        - name: topology
          configMap: {name: relay-topology}
