"""The services' metrics. A label's values come from code, agent files or manifests."""

from sureloop.telemetry.metrics import counter, gauge, seconds

# The agent loop.
RUNS = counter("runs", "Runs that ended or were refused.", "agent", "ending")
RUN_SECONDS = seconds("run", "From a run's acceptance to its end.", "agent")
FIRST_TOKEN_SECONDS = seconds("first_token", "From a run's acceptance to the first word shown.", "agent")
MODEL_FIRST_CHUNK_SECONDS = seconds("model_first_chunk", "From a model call to its first chunk.", "model")
MODEL_SECONDS = seconds("model_call", "Model calls, to their end.", "model", "outcome")
MODEL_TOKENS = counter("model_tokens", "Tokens, as providers report them.", "model", "kind")
MODEL_COST = counter("model_cost_dollars", "At list prices, for models whose price is known.", "model")
TOOL_CALLS = counter("tool_calls", "Finished calls to server tools.", "toolset", "tool", "outcome")
TOOL_SECONDS = seconds("tool_call", "From sending a call to its result.", "toolset", "tool")
TOOLSET_UP = gauge("toolset_up", "1 while a runner of the toolset is alive.", "toolset")
CATALOG_PROBLEMS = gauge("catalog_problems", "Bad manifests and clashing tool names.", "kind")
GUARD_DECISIONS = counter("guard_decisions", "What guards decided.", "agent", "guard", "decision")
OPEN_BREAKERS = gauge("open_breakers", "Circuits that are open in this replica.", "kind")
RECOVERIES = counter("recoveries", "Model calls that were taken over, and results that came late.", "kind")
THREADS = gauge(
    "threads", "Threads that are awaiting_approval, with_staff or overdue. Every replica counts all.", "state"
)
ERASURE_AGE = gauge("oldest_erasure_seconds", "How long the oldest unfinished erasure of a user has taken.")
FIRINGS = counter("schedule_firings", "Firings that were opened, skipped or refused.", "result")
FIRING_LATE_SECONDS = seconds("schedule_late", "From a schedule's time to its run's acceptance.")
SCHEDULE_AGE = gauge("oldest_due_schedule_seconds", "The longest that a due schedule has waited.")
WEBHOOKS = counter("webhook_deliveries", "Tries that were delivered or failed, and those given up.", "result")
WEBHOOK_AGE = gauge("oldest_webhook_seconds", "How long the oldest undelivered webhook has waited.")
# The gateway for webhooks, and the agent loop for topics.
TRIGGER_EVENTS = counter("trigger_events", "Events: opened, repeated or refused.", "trigger", "result")
# Storage.
DOCUMENTS = counter("documents", "Documents: read, kept_unread or a refusal's code.", "format", "result")
# The gateway, storage and asr.
HTTP_SECONDS = seconds("http_request", "From a request to its headers.", "app", "method", "route", "status")
HTTP_IN_FLIGHT = gauge("http_in_flight", "Open requests, streams and sockets.", "app")
HTTP_REFUSALS = counter("http_refusals", "Requests that were refused, and connections cut.", "app", "code")
HTTP_CLAIMED = gauge("http_claimed_bytes", "Memory that requests have claimed.", "app", "budget")
READINESS_CHECKS = counter("readiness_checks", "Answers to /readyz.", "app", "result")
CACHE_LOOKUPS = counter("history_cache_lookups", "Reads of history.", "result")
FEEDBACK = counter("feedback", "Ratings that users gave to answers.", "agent", "rating")
SPEECH_SESSIONS = gauge("speech_sessions", "Audio that is being transcribed.", "kind")
SPEECH_REFUSALS = counter("speech_refusals", "Sessions refused by a cap.", "code")
