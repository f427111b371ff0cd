# Two coordinators on PostgreSQL behind a proxy that ends TLS, and workers. See docs/deployment.md.
name: teamwake

x-coordinator: &coordinator
  build: { context: .., dockerfile: deploy/Dockerfile, target: coordinator }
  command:
    - serve
    - --config=/etc/teamwake/teamwake.toml
    - --data=/var/lib/teamwake
    - --listen=0.0.0.0:7400
    - --allow-host=${HOST_NAME:-localhost}
    - --allow-host=one
    - --allow-host=two
    - --token-file=/run/secrets/token
    - --read-token-file=/run/secrets/read-token
    - --worker-token-file=/run/secrets/worker-token
  environment:
    TEAMWAKE_STORE: postgres://teamwake:${DB_PASSWORD:?}@db/teamwake
  secrets: [token, read-token, worker-token]
  volumes:
    - ./coordinator.toml:/etc/teamwake/teamwake.toml:ro
    - ${PROJECT:?}:/project
  depends_on:
    db: { condition: service_healthy }
  restart: unless-stopped
  stop_grace_period: 30s

services:
  db:
    image: postgres:15
    environment: { POSTGRES_USER: teamwake, POSTGRES_PASSWORD: "${DB_PASSWORD:?}" }
    volumes: ["db:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, --host=127.0.0.1, --username=teamwake], interval: 2s }
    restart: unless-stopped

  one: *coordinator
  two: *coordinator

  proxy:
    image: caddy:2
    environment: { HOST_NAME: "${HOST_NAME:-localhost}" }
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    ports: ["443:443"]
    restart: unless-stopped

  worker:
    build: { context: .., dockerfile: deploy/Dockerfile, target: worker }
    command:
      - worker
      - --connect=http://one:7400
      - --connect=http://two:7400
      - --config=/etc/teamwake/teamwake.toml
      - --data=/var/lib/teamwake
      - --token-file=/run/secrets/worker-token
    environment: [ANTHROPIC_API_KEY]
    secrets: [worker-token]
    volumes:
      - ./worker.toml:/etc/teamwake/teamwake.toml:ro
      # Leads work here. Members get worktrees of their own.
      - ${PROJECT:?}:/project
    deploy: { replicas: 3 }
    restart: unless-stopped
    # Longer than the worker's own --grace.
    stop_grace_period: 90s

secrets:
  token: { file: secrets/token }
  read-token: { file: secrets/read-token }
  worker-token: { file: secrets/worker-token }

volumes:
  db:
  certificates:
