"""After a failed attempt: the same model again, a smaller prompt, a fallback, or the end."""

import re
import zlib

from sureloop.protocol.record import replace
from sureloop.protocol.text import shorten
from sureloop_agent_loop.core import endings, notices, vision
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import ModelFailed
from sureloop_platform.thread.entries import AttemptFailed
from sureloop_platform.thread.state import State
from sureloop_platform.thread.values import Retry, Usage

_ADDRESS = re.compile(r"\w+://\S+|[\w.-]+:\d{2,5}\b|\d+(\.\d+){3}")
_FIRST_BACKOFF_SECONDS = 0.5
_SHRINK_TO = 0.6
_MAX_SHRINKS = 8
# Workers' deaths are not the provider's fault, but a thread that causes them must end.
_MAX_LOSSES = 5
# The provider had taken the request, and bills it although it never said how much.
_BILLED = ("cut", "stalled", "malformed", "worker_lost", "handed_over")


def take_failure(draft: Draft, failure: ModelFailed, usage: Usage | None = None, tokens: int = 0) -> None:
    turn, fault, locale = draft.turn, failure.fault, draft.turn.caller.locale
    retry, progress = _next_try(draft, failure), draft.world.progress
    if turn.attempt and progress.tokens and (progress.output_tokens or fault in _BILLED):
        usage, tokens = progress.usage_of(turn.attempt.model), progress.tokens
    failed = AttemptFailed(
        attempt_id=failure.attempt_id, fault=fault, retry=retry, usage=usage, tokens=tokens
    )
    draft.add(replace(failed, cause=_cause(failure)))
    if retry:
        return
    if fault == "content_refused":
        endings.stop(draft, "content_refused", refused=True)
    elif fault == "rejected" and failure.had_images:
        endings.stop(draft, "model_failed", notices.in_language(locale, notices.IMAGE_REJECTED), refused=True)
    else:
        message = failure.detail if fault == "not_ready" else notices.model_failed(fault, locale)
        rejected = fault == "rejected"
        # A request that was fine a step ago is now rejected, so this turn would break every later one.
        endings.stop(draft, "model_failed", message, refused=rejected and turn.steps > 0, objected=rejected)


def _cause(failure: ModelFailed) -> str | None:
    """Users may read it. So it holds no address, and no quote of an unchecked reply or about our account."""
    only_our_words = failure.fault in ("cut", "unauthorized", "rate_limited")
    detail = ": ".join(failure.detail.split(": ")[:2]) if only_our_words else failure.detail
    return shorten(_ADDRESS.sub("[address]", detail[:1000]), 300) or None


def _next_try(draft: Draft, failure: ModelFailed) -> Retry | None:
    retry = draft.turn.retry
    has_fallback = retry.model_index + 1 < len(vision.models_of(draft))
    fallback = Retry(model_index=retry.model_index + 1, losses=retry.losses) if has_fallback else None
    match failure.fault:
        case "content_refused":
            return _without_history(draft.state, retry)
        case "handed_over":
            return retry
        case "worker_lost":
            return replace(retry, losses=retry.losses + 1) if retry.losses < _MAX_LOSSES else None
        case "context_length" if failure.can_shrink and retry.shrinks < _MAX_SHRINKS:
            cap = max(1, int(failure.prompt_tokens * _SHRINK_TO))
            return replace(retry, shrinks=retry.shrinks + 1, token_cap=cap)
        case "rejected" if failure.had_images and (draft.turn.images == "none" or draft.turn.tool_calls):
            # An earlier turn's image must not break this one, and the model must not forget what it did.
            return replace(retry, without_images=True)
        case "rejected":
            return fallback or _without_history(draft.state, retry)
        case "context_length" | "unauthorized" | "not_ready":
            return fallback
        case "circuit_open" if fallback:
            return fallback
        case _:
            return _after_backoff(draft, failure) or fallback


def _without_history(state: State, retry: Retry) -> Retry | None:
    """If the previous turn was rejected too, try once without history. It stays out only if that works."""
    in_prompt = state.last and state.last.objected and state.window.first_turn <= state.last.number
    return replace(retry, without_history=True) if in_prompt and not retry.without_history else None


def _after_backoff(draft: Draft, failure: ModelFailed) -> Retry | None:
    retry, now = draft.turn.retry, draft.world.now
    # Jitter keeps the runs that one outage hit from all returning at once.
    jitter = 0.5 + zlib.crc32(failure.attempt_id.encode()) / 2**33
    delay = max(failure.retry_after or 0, _FIRST_BACKOFF_SECONDS * 2**retry.failures * jitter)
    if retry.failures >= draft.agent.guards.retries or delay >= draft.turn.seconds_left_at(now):
        return None
    as_text = retry.wrote_call_as_text or failure.fault == "call_as_text"
    return replace(retry, failures=retry.failures + 1, not_before=now + delay, wrote_call_as_text=as_text)
