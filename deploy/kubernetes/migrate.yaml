# Creates or upgrades the outbox schema. Relays that start first wait for it.
# Start it with "kubectl create -f": each run gets a new name, as a Job cannot be changed or run again.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: relay-migrate-
spec:
  backoffLimit: 10
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: migrate
          image: registry.example.com/outbox-relay:VERSION
          args: [migrate]
          env:
            # The schema's owner. The relays' role needs no right to change the schema.
            - name: RELAY_DATABASE_URL
              valueFrom: {secretKeyRef: {name: relay, key: owner-database-url}}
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
