imports:
  sureloop: [Arguments, Ask, Card, File, Link, McpToolset, Message, Result, Tool, ToolContext, ToolError, Toolset]
  sureloop.testing: [BenchCall, Call, Conversation, DevServer, Hold, HttpError, Reply, Request, ScriptedModel, Step,
    Thought, ToolBench, ToolCall, Turn]
commands:
  dev: [--dir, --data, --port, --no-reload, --one-model]
  chat: [--url, --agent, --thread, --token]
  serve: [--dir, --host, --port, gateway, agent-loop, tool-runner, storage, asr]
  migrate: [--dir, --data]
  doctor: [--dir, --service, --toolset, --data, --timeout, --json]
  token: [--scope, --hours]
  init: []
  check: [--strict, --no-connect]
  schema: []
  asyncapi: []
  dead-letters list: []
  dead-letters replay: [--all]
  threads stuck: [--grace, --running, --data, --json]
  threads show: [--last, --content, --data, --json]
  threads cancel: [--wait, --data]
  calls unknown: [--hours, --content, --data, --json]
  tools list: [--dir, --data, --json]
  tools off: [--reason, --force, --dir, --data]
  tools on: [--data]
make: [run, setup, console, cluster, test, test-all, test-frameworks, lint-web, simulate, chaos, bench, lock]
settings: [MODEL, MODEL_BASE_URL, MODEL_API_KEY, MODEL_ADAPTER, MODEL_CONCURRENCY, LOCAL_MODEL_FILE, DATABASE_URL,
  TOOLS_DATABASE_URL, REDIS_URL, CA_FILE, KAFKA_SERVERS, KAFKA_PREFIX, KAFKA_PARTITIONS, KAFKA_REPLICATION, KAFKA_MIN_IN_SYNC,
  KAFKA_RETENTION_HOURS, KAFKA_SECURITY_PROTOCOL, KAFKA_SASL_MECHANISM, KAFKA_USERNAME, KAFKA_PASSWORD, KAFKA_CERT_FILE,
  KAFKA_KEY_FILE, STORAGE_URL, SERVICE_SECRET, S3_URL, S3_ACCESS_KEY, S3_SECRET_KEY, S3_BUCKET, S3_REGION, S3_PUBLIC_URL,
  PUBLIC_URL, INLINE_RESULT_BYTES, IMAGE_PIXELS, IMAGE_CONCURRENCY, LINK_SECONDS, UPLOAD_SECONDS, ASR_URL, ASR_ENGINE,
  ASR_MODEL, ASR_BASE_URL, ASR_SESSIONS, ASR_SESSIONS_PER_USER, ASR_IDLE_SECONDS, JWT_SECRET, JWKS_URL, JWT_AUDIENCE,
  JWT_ISSUER, JWT_SCOPES_CLAIM, DEFAULT_SCOPES, DEFAULT_TIMEZONE, DEFAULT_LOCALE, CORS_ORIGINS, RUNS_PER_MINUTE,
  ACCEPT_SECONDS, KEEP_ALIVE_SECONDS, LEASE_SECONDS, CALL_ALLOWANCE_SECONDS, DRAIN_SECONDS, LOG_LEVEL, LOG_FORMAT,
  LOG_CONTENT]
