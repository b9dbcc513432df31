"""Turns chunks in OpenAI's format into the port's, and decides how the reply ended."""

import asyncio
import reprlib
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from itertools import groupby

from sureloop.protocol.failures import ModelFault
from sureloop.protocol.text import TooDeep, clean_json
from sureloop_agent_loop.core.inputs import MAX_CALLS_PER_REPLY
from sureloop_agent_loop.models.anthropic import FromAnthropic
from sureloop_agent_loop.models.call_fragments import Calls
from sureloop_agent_loop.models.cohere import chunks_from_cohere
from sureloop_agent_loop.models.faults import publishable, stream_error
from sureloop_agent_loop.models.gemini import FromGemini
from sureloop_agent_loop.models.meter import METER, Meter
from sureloop_agent_loop.models.port import Chunk, Finished, Json, ModelError, ModelRequest, Reasoning, Text
from sureloop_agent_loop.models.responses import chunks_from_responses
from sureloop_agent_loop.models.sse import DONE
from sureloop_agent_loop.models.think_tags import ThinkTags
from sureloop_agent_loop.models.traits import Traits
from sureloop_agent_loop.models.usage import Counts
from sureloop_platform.patience import Patience

# Each makes the translator for one reply.
_TRANSLATIONS: dict[str | None, Callable[[], Callable[[Json], Iterable[Json]]]] = {
    "responses": lambda: chunks_from_responses,
    "cohere": lambda: chunks_from_cohere,
    "anthropic": FromAnthropic,
    "gemini": FromGemini,
}

_FAILED_FINISHES: dict[str, ModelFault] = {
    **dict.fromkeys(["malformed_function_call", "malformed_response", "malformed_tool_use"], "malformed"),
    **dict.fromkeys(["unexpected_tool_call", "too_many_tool_calls", "malformed_model_output"], "malformed"),
    **dict.fromkeys(["content_filter", "sensitive", "safety", "prohibited_content"], "content_refused"),
    **dict.fromkeys(
        ["error", "abort", "aborted", "timeout", "network_error", "insufficient_system_resource"], "cut"
    ),
    "missing_thought_signature": "rejected",
}
_LENGTH_FINISHES = frozenset(
    {"length", "max_tokens", "continuation", "model_length", "model_context_window_exceeded"}
)

# Lists of reasoning blocks that stream in pieces, and that providers want back whole.
_BLOCK_LISTS = ("reasoning_details", "thinking_blocks", "reasoning_items")
_SENT_BACK = ("extra_content", "phase")
_BLOCK_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary", "thinking": "thinking"}

# Of text, reasoning and calls together. A model that never stops is treated as one that ran out of tokens.
MAX_CHARACTERS = 1_000_000
# Of what is kept only to be sent back. It may hold the reasoning again, and sealed.
MAX_KEPT_CHARACTERS = 4_000_000


async def assemble(
    source: AsyncGenerator[list[Json], None], request: ModelRequest
) -> AsyncGenerator[Chunk, None]:
    """Read `source` to its end. Only time spent waiting for it counts as silence, not the caller's own."""
    reply = _Reply(request.traits)
    clock = asyncio.get_running_loop().time
    patience, seconds_left, failure = Patience(), request.silence_seconds, None
    try:
        async with aclosing(source):
            while not reply.is_full:
                started = clock()
                chunks = await _next(source, patience.of(seconds_left), reply)
                if chunks is None:
                    break
                seconds_left -= clock() - started
                reply.progressed = False
                items: list[Text | Reasoning] = []
                try:
                    for chunk in chunks:
                        items += reply.add(chunk)
                        if reply.is_full:
                            break
                except ModelError as error:
                    failure = error
                # What came in one read goes on as one piece, so that a busy worker has less to do.
                for kind, run in groupby(items, type):
                    yield kind("".join(item.text for item in run))
                if failure:
                    raise failure
                if reply.progressed:
                    seconds_left, reply.meter.idle = request.silence_seconds, 0
        finished = reply.finished()
    except ModelError as error:
        # Without its cause, whose message may hold the key.
        raise publishable(error, request) from None
    finally:
        patience.close()
    for item in reply.tags.rest():
        yield item
    yield finished


async def _next(
    source: AsyncGenerator[list[Json], None], patience: Patience, reply: "_Reply"
) -> list[Json] | None:
    before = METER.set(reply.meter)
    # After the finish reason only the usage is left to lose, which is no reason to ask again.
    try:
        with patience:
            return await anext(source, None)
    except TimeoutError:
        if not reply.reason:
            raise ModelError("stalled", "the provider fell silent before its reply ended.") from None
    except ModelError as error:
        if not reply.meter.is_over and (not reply.reason or error.fault != "cut"):
            raise
    finally:
        METER.reset(before)
    return None


class _Reply:
    def __init__(self, traits: Traits) -> None:
        self.reason = ""
        self.progressed = False
        """Whether a chunk added to the reply. Empty ones only keep the connection alive."""
        self.tags = ThinkTags()
        self.meter = Meter()
        self._characters = self._kept = 0
        self._traits = traits
        self._translate = _TRANSLATIONS[traits.wire]() if traits.wire in _TRANSLATIONS else None
        self._calls = Calls()
        self._counts = Counts()
        self._reasoning_content: list[str] = []
        self._fields: Json = {}

    @property
    def is_full(self) -> bool:
        return (
            self._characters + self._calls.characters > MAX_CHARACTERS
            or len(self._calls) > MAX_CALLS_PER_REPLY
        )

    def add(self, chunk: Json) -> list[Text | Reasoning]:
        if chunk is DONE:
            # Snowflake gives no finish reason. Its usage shows that nothing was lost before `[DONE]`.
            self.reason = self.reason or ("stop" if self._counts.found().get("output_tokens") else "")
            return []
        try:
            if self._translate is None:
                return self._add(chunk)
            return [item for translated in self._translate(chunk) for item in self._add(translated)]
        except (AttributeError, LookupError, TypeError, TooDeep, RecursionError) as error:
            raise ModelError(
                "cut", f"a chunk is not in OpenAI's format ({error}): {reprlib.repr(chunk)}"
            ) from error

    def finished(self) -> Finished:
        counts = self._counts.found()
        if not self.reason and (self.is_full or self.meter.is_over):
            if not (self._characters or self._calls):
                raise ModelError("cut", "the response is too large, and holds no reply.")
            # The count of output so far would be too low.
            self.reason, counts = "length", {name: n for name, n in counts.items() if "input" in name}
        if not self.reason:
            raise ModelError("cut", "the reply ended with no finish reason.")
        fields = dict(self._fields)
        calls = self._calls.written([detail.get("id") for detail in fields.get("reasoning_details", ())])
        # Thinking blocks hold the same text, with the signature that makes it count.
        if self._reasoning_content and "thinking_blocks" not in fields:
            fields["reasoning_content"] = "".join(self._reasoning_content)
        always = self._traits.reasoning_back in ("always", "required") or self._traits.wire == "responses"
        return Finished(
            "length" if self.reason in _LENGTH_FINISHES else "stop",
            calls,
            fields if calls or always else {},
            **counts,
        )

    def _add(self, chunk: Json) -> list[Text | Reasoning]:
        if error := chunk.get("error"):
            raise stream_error(error)
        self._counts.add(chunk)
        if not chunk.get("choices"):
            return []
        choice = chunk["choices"][0]
        if choice.get("index"):  # a further answer, asked for with `n`
            return []
        self._read_ending(choice)
        if (delta := choice.get("delta")) is None:
            delta = choice.get("message") or {}
            calls = [{**call, "index": index} for index, call in enumerate(delta.get("tool_calls") or ())]
            delta = {**delta, "tool_calls": calls}
        return self._read_delta(delta)

    def _read_ending(self, choice: Json) -> None:
        if error := choice.get("error"):
            raise stream_error(error)
        reason = choice.get("finish_reason")
        # A failure often hides behind "stop", and its true name may come on any chunk.
        native = choice.get("native_finish_reason")
        translated = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
        for name in (native, translated, reason):
            if name and (fault := _FAILED_FINISHES.get(name.lower())):
                raise ModelError(fault, f"the reply ended with the finish reason {name}.")
        if reason and reason != "null" and not self.reason:
            self.reason = reason.lower()
            self.progressed = True

    def _read_delta(self, delta: Json) -> list[Text | Reasoning]:
        items: list[Text | Reasoning] = []
        if thought := _text(delta.get("reasoning_content") or ""):
            self._reasoning_content.append(thought)
        content = delta.get("content") or delta.get("refusal") or ""
        if thought := thought or _text(delta.get("reasoning") or _thinking(content)):
            items.append(Reasoning(thought))
        if text := _text(content):
            items += self.tags.add(text)
        self._characters += len(thought) + len(text)
        if thought or text or delta.get("working"):
            self.progressed = True
        for fragment in delta.get("tool_calls") or ():
            if fields := self._calls.add(fragment):
                self._count_kept(fields)
            self.progressed = True
            if len(self._calls) > MAX_CALLS_PER_REPLY:
                break
        for name in _BLOCK_LISTS:
            if blocks := delta.get(name):
                self._count_kept(_extend(self._fields.setdefault(name, []), blocks))
                self.progressed = True
        for name in _SENT_BACK:
            if (value := delta.get(name)) and value != self._fields.get(name):
                self._count_kept(value)
                self._fields[name] = value
        return items

    def _count_kept(self, value: object) -> None:
        # This also refuses what is nested too deeply to store.
        self._kept += len(str(clean_json(value, depth=3)))
        if self._kept > MAX_KEPT_CHARACTERS:
            raise ModelError("cut", "the reply's signatures and sealed reasoning are too large.")


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _thinking(content: str | list[Json]) -> str:
    """Mistral sends reasoning among the parts of the content."""
    if isinstance(content, str):
        return ""
    return "".join(_text(part["thinking"]) for part in content if part["type"] == "thinking")


def _extend(blocks: list[Json], pieces: list[Json]) -> list[object]:
    """Add a delta's blocks, and return what is new.

    Its first may continue the last one, which stays open until it is signed.
    """
    pieces = [{**piece} for piece in pieces]
    first, last = pieces[0], blocks[-1] if blocks else {}
    key = _BLOCK_TEXTS.get(last.get("type", ""))
    new: list[object] = []
    if key and not last.get("signature") and all(last.get(k) == first.get(k) for k in ("type", "index")):
        text = first.get(key) or ""
        changed = {k: v for k, v in first.items() if v and k != key and v != last.get(k)}
        last.update(changed | {key: (last.get(key) or "") + text})
        new, pieces = [text, changed] if changed else [text], pieces[1:]
    blocks.extend(pieces)
    return [*new, *pieces]
