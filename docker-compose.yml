# Run infra/prepare-compose.sh first. docs/how-to/deploy.md explains the rest.
name: routebus

x-container: &container
  user: ${RUN_AS:?run infra/prepare-compose.sh first}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  restart: unless-stopped

x-build: &build
  context: .
  dockerfile: infra/Dockerfile
  target: routebus

x-environment: &environment
  ROUTEBUS_SERVER: file:/run/secrets/login?address=nats:4222
  ROUTEBUS_CONFIG: /etc/routebus/routebus.toml
  ROUTEBUS_MONITORING__PORT: "9464"
  ROUTEBUS_BUS__STORE_DIR: /var/lib/routebus # every volume is on the disk that NATS's is on

x-config: &config ./deploy/config:/etc/routebus:ro

x-health: &health
  test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9464/readyz')"]
  interval: 10s
  timeout: 5s
  start_period: 10m # a first start may download a model

x-service: &service
  <<: *container
  build: *build
  environment: *environment
  healthcheck: *health
  stop_grace_period: 40s
  depends_on:
    nats: { condition: service_healthy }

x-worker: &worker
  <<: *service
  secrets: [{ source: decision-worker, target: login }]
  env_file: [{ path: deploy/workers.env, required: false }]
  volumes: [*config, "workers:/var/lib/routebus"]

services:
  nats:
    <<: *container
    build: { <<: *build, target: nats }
    working_dir: /etc/nats/access
    command: [-c, /etc/nats/server.conf, -a, 0.0.0.0, -p, "4222", -sd, /var/lib/nats]
    ports: ["${PUBLISH_ON:-127.0.0.1}:4222:4222"]
    volumes:
      - ./infra/nats/server.conf:/etc/nats/server.conf:ro
      - ./deploy/access/server:/etc/nats/access:ro
      - nats:/var/lib/nats
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 2s
      timeout: 5s
      start_period: 5m # a large store takes time to load

  analyzer:
    <<: *service
    command: [serve, analyzer]
    secrets: [{ source: analyzer, target: login }]
    env_file: [{ path: deploy/analyzer.env, required: false }]
    volumes: [*config, "analyzer:/var/lib/routebus"]

  planner:
    <<: *service
    command: [serve, planner]
    secrets: [{ source: planner, target: login }]
    volumes: [*config, "planner:/var/lib/routebus"]

  executor:
    <<: *service
    command: [serve, executor]
    secrets: [{ source: executor, target: login }]
    env_file: [{ path: deploy/executor.env, required: false }]
    volumes: [*config, "executor:/var/lib/routebus"]

  gateway:
    <<: *service
    command: [serve, gateway, --host, 0.0.0.0, --port, "4280"]
    ports: ["127.0.0.1:4280:4280"] # plain HTTP: put a TLS proxy in front to reach it from elsewhere
    secrets: [{ source: gateway, target: login }]
    env_file: [deploy/gateway.env]
    volumes: [*config]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:4280/readyz')"]

  decision-worker:
    <<: *worker
    command: [serve, decision-worker, --backend, near]

  # docker compose run --rm registry
  registry:
    <<: *service
    profiles: [registry]
    command: [tools, sync]
    restart: "no"
    healthcheck: { disable: true }
    secrets: [{ source: registry, target: login }]
    env_file: [{ path: deploy/executor.env, required: false }] # an MCP server may need them to list its tools
    volumes: [*config, "registry:/var/lib/routebus"]

  ollama:
    <<: *container
    profiles: [ollama]
    build: { <<: *build, target: ollama }
    command: [serve]
    environment:
      OLLAMA_HOST: 127.0.0.1:11434 # it has no authentication, so only its worker may reach it
    volumes: ["ollama:/var/lib/ollama"]
    healthcheck:
      <<: *health
      test: [CMD, ollama, list]

  ollama-worker:
    <<: *worker
    profiles: [ollama]
    command: [serve, decision-worker, --backend, ollama]
    network_mode: service:ollama
    depends_on:
      nats: { condition: service_healthy }
      ollama: { condition: service_healthy, restart: true }

  laya-worker:
    <<: *worker
    profiles: [laya]
    build: { <<: *build, args: { EXTRAS: "laya,otel" } }
    command: [serve, decision-worker, --backend, laya]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

secrets:
  analyzer: { file: deploy/access/users/analyzer.url }
  planner: { file: deploy/access/users/planner.url }
  executor: { file: deploy/access/users/executor.url }
  gateway: { file: deploy/access/users/gateway.url }
  registry: { file: deploy/access/users/registry.url }
  decision-worker: { file: deploy/access/users/decision-worker.url }

volumes:
  nats:
  analyzer:
  planner:
  executor:
  registry:
  workers:
  ollama:
