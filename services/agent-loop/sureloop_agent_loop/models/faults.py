"""Names the fault behind a provider's error, the same way for every adapter."""

import json
import math
import os
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from sureloop.failures import ModelFault
from sureloop_agent_loop.models.port import ModelError, ModelRequest

_MESSAGE_LIMIT = 1000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# Providers share no error codes, so their words are all there is to go by.
_TOO_LONG = _any_of(
    r"context[ _]?(length|window|size|limit)",  # OpenAI, OpenRouter, vLLM, llama.cpp, litellm
    r"(prompt|input) is too long",  # Anthropic, Bedrock
    r"input token count.{0,40}exceeds",  # Gemini
    r"range of input length",  # DashScope
    r"maximum (prompt|model) length",  # xAI, vLLM
    r"exceeded model token limit",  # Moonshot
    r"reduce the length of the messages",  # Groq
)
_MODERATED = _any_of(
    r"content[ _]?(filter|policy|management policy)",  # OpenAI, Azure, litellm
    r"data_?inspection_?failed|inappropriate content",  # DashScope
    r"(was|been) flagged|requires moderation",  # OpenAI, OpenRouter
    r"content exists risk",  # DeepSeek
    r"prohibited_content",  # Gemini
)
_NO_ACCESS = _any_of(
    r"api[ _]key[ _](not valid|invalid)",  # Gemini answers 400
    r"missing [\w ]{0,20}(api[ _]key|credentials)",  # litellm, before it sends anything
    r"credit balance is too low",  # Anthropic answers 400
    r"arrearage",  # so does DashScope
)
# DashScope gives its per-minute token limit the code that OpenAI keeps for an empty account.
_DASHSCOPE = _any_of("allocated quota", "aliyun", "alibabacloud")


def http_error(status: int, text: str, headers: Mapping[str, str]) -> ModelError:
    """The provider refused to start a reply."""
    return ModelError(_fault(status, text), f"the provider answered {status}: {text}", _retry_after(headers))


def stream_error(error: Any, status: Any = None) -> ModelError:
    """The provider reported an error inside a 200. Unless it names a cause we act on, the reply was cut."""
    if isinstance(error, dict):
        status = error.get("code")
    text = error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    fault = _fault(int(status) if re.fullmatch(r"[0-9]{3}", str(status)) else 500, text)
    if fault in ("unreachable", "rejected"):
        fault = "rate_limited" if "rate_limit" in text else "cut"
    return ModelError(fault, f"the reply ended with an error: {text}")


def publishable(error: ModelError, request: ModelRequest) -> ModelError:
    """The same error, naming its model, short, and without keys: some providers echo the one they refuse."""
    message = str(error)
    # litellm finds each provider's key by itself, so any of these may be the one that was sent.
    secrets = [v for k, v in os.environ.items() if k.endswith(("_KEY", "_TOKEN", "_SECRET")) and len(v) >= 8]
    for secret in (request.api_key or "", *secrets):
        # Word by word, since a line break in a key comes back escaped.
        for word in (word for word in secret.split() if len(word) > 3):
            message = message.replace(word, "[key]")
    message = message[:_MESSAGE_LIMIT].encode(errors="replace").decode().replace("\0", "")
    return ModelError(error.fault, f"{request.model}: {message}", error.retry_after)


def _fault(status: int, text: str) -> ModelFault:
    if status == 429:
        spent = "insufficient_quota" in text and not _DASHSCOPE.search(text)
        return "unauthorized" if spent else "rate_limited"
    if status in (401, 402) or _NO_ACCESS.search(text):
        return "unauthorized"
    if _MODERATED.search(text):
        return "content_refused"
    if status == 403:
        return "unauthorized"
    if status == 413 or _TOO_LONG.search(text):
        return "context_length"
    return "unreachable" if status == 408 or status >= 500 else "rejected"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = next((value for name, value in headers.items() if name.lower() == "retry-after"), "")
    try:
        date = parsedate_tz(value)
        seconds = mktime_tz(date) - time.time() if date else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
