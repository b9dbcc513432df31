# Sureloop and its servers on one machine. docs/operations/deployment.md is the manual.
#
#   python3 deploy/compose/make_secrets.py
#   docker compose up --build --wait
#
# A setting without a value is passed on from .env, if it is there.
name: sureloop

x-common: &common
  SURELOOP_LOG_LEVEL:
  SURELOOP_LOG_FORMAT:
  SURELOOP_LOG_CONTENT:
  OTEL_EXPORTER_OTLP_ENDPOINT:
# The servers have no TLS, and only this stack's network reaches them.
x-kafka: &kafka
  SURELOOP_KAFKA_SERVERS: kafka:9092
  SURELOOP_KAFKA_SECURITY_PROTOCOL: PLAINTEXT
  SURELOOP_KAFKA_REPLICATION: 1
  SURELOOP_KAFKA_RETENTION_HOURS: ${SURELOOP_KAFKA_RETENTION_HOURS:-24}
x-database: &database
  SURELOOP_DATABASE_URL: postgresql://sureloop:${STACK_DATABASE_PASSWORD:?run python3 deploy/compose/make_secrets.py}@postgres:5432/sureloop?sslmode=disable
x-tools-database: &tools-database
  SURELOOP_TOOLS_DATABASE_URL: postgresql://tools:${STACK_TOOLS_DATABASE_PASSWORD:?run python3 deploy/compose/make_secrets.py}@postgres:5432/tools?sslmode=disable
x-redis: &redis
  SURELOOP_REDIS_URL: redis://default:${STACK_REDIS_PASSWORD:?run python3 deploy/compose/make_secrets.py}@redis:6379/0
x-bucket: &bucket
  SURELOOP_S3_URL: http://s3:9000
  SURELOOP_S3_ACCESS_KEY: sureloop
  SURELOOP_S3_SECRET_KEY: ${STACK_S3_SECRET_KEY:?run python3 deploy/compose/make_secrets.py}
x-service-secret: &service-secret
  SURELOOP_SERVICE_SECRET: ${STACK_SERVICE_SECRET:?run python3 deploy/compose/make_secrets.py}
x-storage: &storage
  SURELOOP_STORAGE_URL: http://storage:8000
x-quotas: &quotas
  SURELOOP_USER_TOKENS_PER_DAY:
  SURELOOP_TENANT_TOKENS_PER_DAY:
  SURELOOP_SCHEDULES_PER_USER:
  SURELOOP_SCHEDULE_INTERVAL_SECONDS:

x-project: &project
  type: bind
  source: ${STACK_PROJECT:-./services/cli/sureloop_cli/bundled}
  target: /project
  read_only: true
  bind: {create_host_path: false}

x-video-project: &video-project
  <<: *project
  source: ./services/video-discovery
  target: /video-discovery

x-container: &container
  # Without `image`, Compose cannot look for ours in a registry, where a stranger may own the name.
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *container
  restart: unless-stopped
  # For a write whose timeout is 600 s, and 15 s to close connections. A service exits as soon as it is done.
  stop_grace_period: 630s
  healthcheck:
    test: [CMD, python, -I, -c, "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
    interval: 5s
    timeout: 5s
    start_period: 120s
  depends_on: &migrated
    migrate: {condition: service_completed_successfully}

x-server-check: &server-check
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 120s

services:
  gateway:
    <<: *service
    # A profile cannot change another service, so the key that the video agent needs is what adds it.
    command: sureloop serve gateway --host=0.0.0.0 --port=8000 ${TIKHUB_API_KEY:+--dir=/project --dir=/video-discovery}
    ports: ["127.0.0.1:${STACK_PORT:-8000}:8000"]
    volumes: [*project, *video-project]
    environment:
      <<: [*common, *kafka, *database, *redis, *service-secret, *storage, *quotas]
      SURELOOP_ASR_URL: http://asr:8000
      SURELOOP_JWT_SECRET: ${STACK_JWT_SECRET:?run python3 deploy/compose/make_secrets.py}
      SURELOOP_JWKS_URL:
      SURELOOP_JWT_AUDIENCE:
      SURELOOP_JWT_ISSUER:
      SURELOOP_JWT_SCOPES_CLAIM:
      SURELOOP_JWT_CLAIMS:
      SURELOOP_JWT_TENANT_CLAIM:
      SURELOOP_DEFAULT_TENANT:
      SURELOOP_DEFAULT_SCOPES:
      SURELOOP_DEFAULT_TIMEZONE:
      SURELOOP_DEFAULT_LOCALE:
      SURELOOP_CORS_ORIGINS:
      SURELOOP_PUBLIC_URL:
      SURELOOP_RUNS_PER_MINUTE:
      SURELOOP_ACCEPT_SECONDS:
    depends_on:
      <<: *migrated
      redis: {condition: service_healthy}

  agent-loop:
    <<: *service
    command: sureloop serve agent-loop --host=0.0.0.0 --port=8000 ${TIKHUB_API_KEY:+--dir=/project --dir=/video-discovery}
    volumes: [*project, *video-project, "models:/cache"]
    environment:
      <<: [*common, *kafka, *database, *redis, *service-secret, *storage, *quotas]
      # For tools' callbacks, which by default can come only from this machine.
      SURELOOP_PUBLIC_URL: ${SURELOOP_PUBLIC_URL:-http://127.0.0.1:${STACK_PORT:-8000}}
      SURELOOP_WEBHOOK_URL:
      SURELOOP_WEBHOOK_SECRET:
      SURELOOP_WEBHOOK_EVENTS:
      SURELOOP_DEFAULT_TIMEZONE:
      SURELOOP_DEFAULT_LOCALE:
      SURELOOP_MODEL: ${SURELOOP_MODEL:-local/gguf}
      SURELOOP_MODEL_BASE_URL:
      SURELOOP_MODEL_API_KEY:
      ANTHROPIC_API_KEY:
      DASHSCOPE_API_KEY:
      GEMINI_API_KEY:
      OPENAI_API_KEY:
      OPENROUTER_API_KEY:
    depends_on:
      <<: *migrated
      redis: {condition: service_healthy}
      # So that the first run finds every tool.
      tool-runner: {condition: service_healthy}

  tool-runner:
    <<: *service
    command: [sureloop, serve, tool-runner, --host=0.0.0.0, --port=8000]
    # uvx and npx run what they install there, which Docker forbids by default.
    tmpfs: ["/tmp:exec"]
    volumes: [*project]
    environment:
      <<: [*common, *kafka, *tools-database]

  storage:
    <<: *service
    command: [sureloop, serve, storage, --host=0.0.0.0, --port=8000]
    environment:
      <<: [*common, *database, *bucket, *service-secret]

  asr:
    <<: *service
    command: [sureloop, serve, asr, --host=0.0.0.0, --port=8000]
    volumes: ["models:/cache"]
    environment:
      <<: [*common, *kafka, *service-secret, *storage]
      SURELOOP_ASR_ENGINE:
      SURELOOP_ASR_MODEL:
      SURELOOP_ASR_BASE_URL:
      DASHSCOPE_API_KEY:

  migrate:
    <<: *container
    command: [sureloop, migrate]
    volumes: [*project]
    environment:
      <<: [*kafka, *database, *tools-database, *bucket]
    depends_on:
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      <<: *server-check
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      # Each check starts a JVM.
      interval: 20s
      timeout: 20s

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    # The services can open more than the default of 100. docs/operations/deployment.md has the sum.
    command: [postgres, -c, max_connections=300]
    shm_size: 256mb
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/compose/databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
    environment:
      POSTGRES_PASSWORD: ${STACK_POSTGRES_PASSWORD:?run python3 deploy/compose/make_secrets.py}
      DATABASE_PASSWORD: ${STACK_DATABASE_PASSWORD}
      TOOLS_DATABASE_PASSWORD: ${STACK_TOOLS_DATABASE_PASSWORD}
    healthcheck:
      <<: *server-check
      # By TCP, because the server that runs databases.sql listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # Nothing in it needs to outlive a restart.
    command: [redis-server, --requirepass, "${STACK_REDIS_PASSWORD}", --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    environment:
      REDISCLI_AUTH: ${STACK_REDIS_PASSWORD}
    healthcheck:
      <<: *server-check
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  s3:
    # A fork of MinIO, whose own images are no longer published.
    image: pgsty/silo:RELEASE.2026-10-26T00-00-00Z
    restart: unless-stopped
    command: [server, /data]
    volumes: ["s3:/data"]
    environment:
      MINIO_ROOT_USER: sureloop
      MINIO_ROOT_PASSWORD: ${STACK_S3_SECRET_KEY}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    healthcheck:
      <<: *server-check
      test: [CMD, mc, ready, local]

  video-discovery:
    <<: *service
    profiles: [video-discovery]
    command: [sureloop, serve, tool-runner, --host=0.0.0.0, --port=8000, --dir=/video-discovery]
    volumes: [*video-project]
    environment:
      <<: [*common, *kafka]
      SURELOOP_TOOLS_DATABASE_URL: mysql://videos:${STACK_MYSQL_PASSWORD:?run python3 deploy/compose/make_secrets.py}@mysql:3306/videos?ssl-mode=DISABLED
      TIKHUB_API_KEY:
      TIKHUB_BASE_URL:
      VIDEO_DISCOVERY_SEARCH_URL:
      VIDEO_DISCOVERY_SEARCH_TOKEN:
    depends_on:
      <<: *migrated
      mysql: {condition: service_healthy}

  mysql:
    profiles: [video-discovery]
    image: mysql:8.4
    restart: unless-stopped
    volumes: ["mysql:/var/lib/mysql"]
    environment:
      MYSQL_ROOT_PASSWORD: ${STACK_MYSQL_ROOT_PASSWORD:?run python3 deploy/compose/make_secrets.py}
      MYSQL_DATABASE: videos
      MYSQL_USER: videos
      MYSQL_PASSWORD: ${STACK_MYSQL_PASSWORD}
    healthcheck:
      <<: *server-check
      # By TCP, because the server that creates the user listens only on a socket.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]

  prometheus:
    profiles: [observability]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/observability/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *server-check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    profiles: [observability]
    image: grafana/grafana:12.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/observability/grafana/datasources.yml:/etc/grafana/provisioning/datasources/sureloop.yml:ro
      - ./deploy/observability/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/sureloop.yml:ro
      - ./deploy/observability/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${STACK_GRAFANA_PASSWORD:?run python3 deploy/compose/make_secrets.py}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/services.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    healthcheck:
      <<: *server-check
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

  jaeger:
    profiles: [observability]
    image: jaegertracing/jaeger:2.19.0
    restart: unless-stopped
    ports: ["127.0.0.1:16686:16686"]

volumes:
  grafana:
  kafka:
  models:
  mysql:
  postgres:
  prometheus:
  s3:
