"""Where the result of a deferred call arrives. The address is the only credential."""

import hmac
import re
import time
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request
from pydantic import Field, model_validator

from sureloop.protocol.events import CallBack
from sureloop.protocol.record import replace
from sureloop.protocol.text import dump_json, shorten
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Outcome, Thread
from sureloop_gateway.body import Wire, documented, read_json, validated
from sureloop_gateway.gateway import promptly, throttle
from sureloop_gateway.routes.dependencies import TheGateway
from sureloop_gateway.stream.feed import Feed
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import Problem, unavailable
from sureloop_platform.live.port import Progress, list_key
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import CallSent
from sureloop_platform.thread.state import AwaitsCallback, Sent, State

router = APIRouter(tags=["callbacks"])

# The thread's key, the entry that sent the call, and the secret there.
_ADDRESS = re.compile(r"([0-9a-f]{32})\.([0-9]{1,9})\.(key_[0-9a-f]{24})")
_MAX_BYTES = 64 * 1024


class Progressed(Wire, extra="forbid"):
    message: str = ""
    fraction: Annotated[float, Field(ge=0, le=1)] | None = None


class Callback(Wire, extra="forbid"):
    result: Any = None
    error: Annotated[str, Field(min_length=1)] | None = None
    progress: Progressed | None = None

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        said = [self.result is not None, self.error is not None, self.progress is not None]
        if sum(said) > 1 or not (any(said) or "result" in self.model_fields_set):
            raise ValueError("give one of `result`, `error` and `progress`")
        return self

    @property
    def outcome(self) -> Outcome:
        if self.error:
            return replace(Outcome.failure("tool_failed", shorten(self.error, 4000)), trusted=False)
        return Outcome(content=self.result if isinstance(self.result, str) else dump_json(self.result))


@router.post("/v1/callbacks/{address}", status_code=204, openapi_extra=documented(Callback))
async def call_back(address: str, request: Request, gateway: TheGateway) -> None:
    """204 once it is stored, and for a repeat. The first result wins."""
    ports = gateway.ports
    thread, call_id = await _call_at(ports, address)
    allowance_of(request).admit(f"\0{call_id}")
    given = validated(Callback, await read_json(request, _MAX_BYTES))
    if given.progress is None:
        callback = CallBack(thread=thread, call_id=call_id, outcome=given.outcome)
        await _deliver(ports, callback, gateway.settings.accept_seconds)
        return
    await throttle(gateway, f"progress:{call_id}", "report progress {} times")
    if _takes_result(await _state(ports, thread), call_id):
        message, fraction = shorten(given.progress.message, 500), given.progress.fraction
        progress = Progress(call_id=call_id, message=message, fraction=fraction, thread_id=thread.id)
        for key in (thread.key, list_key(thread.user_id)):
            ports.live.publish(key, progress)


async def _call_at(ports: Ports, address: str) -> tuple[Thread, str]:
    """The log keeps the secret for as long as the thread lasts, so a repeat is known however late it is."""
    if parts := _ADDRESS.fullmatch(address):
        async with promptly():
            thread = await ports.log.named(parts[1])
            found = await ports.log.after(thread, int(parts[2]) - 1, limit=1) if thread else []
        match found:
            case [CallSent(secret=str(secret)) as sent] if thread and hmac.compare_digest(secret, parts[3]):
                return thread, sent.call_id
    raise Problem(404, "callback_not_found", "No call has this address. Its thread may have been deleted.")


async def _deliver(ports: Ports, callback: CallBack, seconds: float) -> None:
    thread, give_up_at = callback.thread, time.monotonic() + seconds
    with ports.live.follow(thread.key) as queue:
        await ports.live.listening(thread.key)
        if not _takes_result(state := await _state(ports, thread), callback.call_id):
            return
        feed = Feed(ports, thread, queue)
        feed.start_after(state.head, caught_up=True)
        await ports.bus.check()
        await ports.bus.publish(REQUESTS, thread.key, callback)
        while (left := give_up_at - time.monotonic()) > 0:
            item = await feed.next(left)
            is_news = item is None or getattr(item, "call_id", None) == callback.call_id
            if is_news and not _takes_result(await _state(ports, thread), callback.call_id):
                return
    raise unavailable("No agent loop has stored this yet. Send it again.")


def _takes_result(state: State, call_id: str) -> bool:
    if call := state.any_call(call_id):
        return isinstance(call.phase, Sent | AwaitsCallback) and call.early is None
    return not state.deleting and any(doubt.call_id == call_id for doubt in state.doubts)


async def _state(ports: Ports, thread: Thread) -> State:
    async with promptly():
        return (await ports.log.head(thread)).state
