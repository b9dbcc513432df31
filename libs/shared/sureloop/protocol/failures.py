"""The names of everything that can go wrong in a run."""

from typing import Literal

CallCode = Literal[
    "unknown_tool",
    "not_allowed",
    "invalid_arguments",
    "repeated_call",
    "denied",
    "approval_expired",
    "unavailable",
    "timeout",
    "tool_failed",
    "cancelled",
    "outcome_unknown",
]

SpeechCode = Literal["no_speech", "audio_empty", "audio_unreadable", "audio_too_long", "speech_failed"]

StopCode = Literal[
    "step_limit",
    "loop_detected",
    "budget_exceeded",
    "quota_exceeded",
    "deadline_exceeded",
    "model_failed",
    "content_refused",
    "incomplete",
    "task_failed",
    SpeechCode,
]

RefusalCode = Literal["busy", "invalid_input"]

ModelFault = Literal[
    "unreachable",  # no connection, or a 408 or 5xx
    "rate_limited",  # 429
    "stalled",  # the stream fell silent
    "cut",  # the stream ended with no finish reason, or with an error
    "malformed",  # the provider could not parse its own model's call
    "empty",  # no text and no call
    "call_as_text",  # the model wrote a call into its text
    "context_length",
    "content_refused",  # the provider's moderation
    "unauthorized",  # 401, 402 or 403, a spent quota, or no key
    "rejected",  # any other 4xx
    "not_ready",  # no model is set, or the local one is not loaded
    "circuit_open",  # the provider failed too often just now, so it was not asked
    "worker_lost",  # the attempt's lease lapsed
    "handed_over",  # the worker shut down
]
