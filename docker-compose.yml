# A development stack. The passwords are defaults, so every port is on loopback only.
#
#   docker compose up --build                  PostgreSQL, RabbitMQ and the relay
#   docker compose --profile demo up --build   the same, with an order service and a consumer
name: outbox-relay

x-servers: &servers
  RELAY_DATABASE_URL: postgres://relay:${POSTGRES_PASSWORD:-relay}@postgres:5432/shop?sslmode=disable
  RELAY_AMQP_URL: amqp://relay:${RABBITMQ_PASSWORD:-relay}@rabbitmq:5672/

x-relay: &relay
  build: {context: ., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-example: &example
  <<: *relay
  build: {context: ., dockerfile: deploy/Dockerfile, target: shop}
  profiles: [demo]
  environment: *servers
  depends_on:
    relay: {condition: service_healthy}
  restart: unless-stopped

services:
  postgres:
    image: postgres:18.1
    environment:
      POSTGRES_USER: relay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-relay}
      POSTGRES_DB: shop
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP, because the image's first-run server listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=relay, --dbname=shop]
      interval: 2s
      retries: 30
    restart: unless-stopped

  rabbitmq:
    image: rabbitmq:4.2.1-management
    hostname: rabbitmq # The node finds its data by its name.
    environment:
      RABBITMQ_DEFAULT_USER: relay
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-relay}
    ports:
      - "127.0.0.1:${AMQP_PORT:-5672}:5672"
      - "127.0.0.1:${MANAGEMENT_PORT:-15672}:15672"
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    healthcheck:
      # As root, the check could create an Erlang cookie that the server cannot read.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, --quiet, check_port_listener, "5672"]
      interval: 10s
      timeout: 10s
      retries: 12
    restart: unless-stopped

  migrate:
    <<: *relay
    command: [migrate]
    environment: *servers
    depends_on:
      postgres: {condition: service_healthy}

  relay:
    <<: *relay
    command: [run]
    environment:
      <<: *servers
      RELAY_TOPOLOGY: /etc/relay/topology.yaml
      RELAY_ADMIN_TOKEN: ${RELAY_ADMIN_TOKEN:-}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-9640}:9640"]
    volumes: ["./examples/shop/topology.yaml:/etc/relay/topology.yaml:ro"]
    depends_on:
      migrate: {condition: service_completed_successfully}
      rabbitmq: {condition: service_healthy}
    healthcheck:
      test: [CMD, relay, healthcheck, --ready]
      interval: 5s
      retries: 12
    stop_grace_period: 30s
    restart: unless-stopped

  orders:
    <<: *example
    command: [orders]

  billing:
    <<: *example
    command: [billing]

volumes:
  postgres:
  rabbitmq:
