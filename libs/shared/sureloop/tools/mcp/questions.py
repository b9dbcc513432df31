"""A server's questions during a call: which call each belongs to, and how it gets to the user and back.

Since protocol 2026-07-28 a server ends the call with its questions, and is called again with the answers.
All that this needs travels with the question, so any runner can go on. Before that, a server asks inside
the call, which cannot be made again. That call is held in its session until the answer comes.
"""

import asyncio
import json
import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from sureloop.protocol.text import shorten, wire_size
from sureloop.protocol.values import MAX_INQUIRY_STATE, Inquiry, Question, UserAnswer
from sureloop.tools.context import ToolContext
from sureloop.tools.masks import Masks
from sureloop.tools.mcp.forms import TRIES, Form, Prompt
from sureloop.tools.values import AsksUser, NoLongerWaiting

Json = dict[str, Any]

# For each answer. The official Python server keeps its own state for as long.
HOLD_SECONDS = 600
# Every copy of a call carries all of its answers, in one event.
_MOST_ANSWERS, _MOST_CARRIED_BYTES = 100, 96 * 1024

_NOBODY = "That was declined, because nobody can answer a question in this call."
_SHARED = "That was declined, because all users share this server's session."
_UNUSABLE = "That was declined, because it cannot be put as plain questions."
_TOO_MANY = "That was declined, because this call has asked too much."
_UNCLEAR = "[The server asked a question during this call or another, so it was declined.]"
_ENDINGS = {
    "decline": "The user declined.",
    "cancel": f"None of the user's {TRIES} answers fitted, so it was cancelled.",
}
_GAVE_UP = "It stopped waiting before the user had answered."


class _Round(BaseModel):
    """What a server asked at once. It is the `state` of the first question, and the others have none."""

    forms: dict[str, Form] = {}
    request_state: str | None = None
    # Names the held call, which has the form.
    held: str | None = None

    def packed(self) -> str:
        # As ASCII, since text is cleaned on its way, and a server must get its state back as it was.
        return json.dumps(self.model_dump(by_alias=True, exclude_defaults=True))


@dataclass(eq=False)
class Call:
    # Of its latest copy.
    ctx: ToolContext
    reads: bool
    task: asyncio.Task[Json] = field(init=False)
    # For the model, if a question got no answer.
    note: str = ""
    # Whether a question that is known to have been this call's was declined.
    declined: bool = False
    # The questions that the server waits on inside the call, each with the place for its response.
    open: deque[tuple[Form, asyncio.Future[Json]]] = field(default_factory=deque)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    # With what the call is made again.
    responses: dict[str, Json] = field(default_factory=dict)
    request_state: str | None = None
    # With what the server ended it.
    asked: _Round | None = None

    def tell(self, question: str, what: str) -> None:
        self.note = f'[The server asked: "{shorten(question, 500)}" {what}]'

    def decline(self, question: str, why: str) -> None:
        self.tell(question, why)
        self.declined = True


_current: ContextVar[Call] = ContextVar("mcp_call")


class Calls:
    """The calls that one server is working on."""

    def __init__(self, toolset: str, masks: Masks, *, shared: bool) -> None:
        self.running: set[Call] = set()
        self.held: dict[str, tuple[Call, asyncio.TimerHandle]] = {}
        self._toolset = toolset
        self._masks = masks
        self._shared = shared

    async def run(
        self, ctx: ToolContext, send: Callable[[Call], Awaitable[Json]], *, reads: bool
    ) -> tuple[Json, str]:
        """Begins the call or goes on with it. Gives the server's answer and a note, or raises `AsksUser`."""
        asked, texts = _latest(ctx.answers or ())
        if asked and asked.held:
            call = self._resume(asked.held, ctx, texts)
        else:
            self._drop_earlier_turns(ctx)
            call = Call(ctx, reads)
            if asked:
                call.responses, call.request_state = self._fill(call, asked.forms, texts), asked.request_state
            self._begin(call, send)
        try:
            while not (call.task.done() or call.open):
                await call.changed.wait()
                call.changed.clear()
        except asyncio.CancelledError:
            _abandon(call)
            raise
        if not call.task.done():
            self._hold(name := secrets.token_hex(16), call)
            self._fill(call, {"": call.open[0][0]}, [], _Round(held=name))
        answer = call.task.result()
        if call.asked:
            self._fill(call, call.asked.forms, [], call.asked)
        return answer, call.note

    def takes_over(self, answer: Json) -> bool:
        """Whether the questions that end the current call can travel. If not, they come to `ask`."""
        call, requests = _current.get(None), answer.get("inputRequests")
        if not (call and requests and isinstance(requests, dict)) or _why_not(call):
            return False
        try:
            forms = {
                key: self._form(it["params"])
                for key, it in requests.items()
                if it["method"] == "elicitation/create"
            }
            asked = _Round(forms=forms, request_state=answer.get("requestState"))
        except (ValidationError, KeyError, TypeError):
            return False
        # The state is stored in the thread's log, where no secret may be.
        is_safe = self._masks.hide(asked.request_state) == asked.request_state
        if is_safe and len(forms) == len(requests) and len(asked.packed()) <= MAX_INQUIRY_STATE:
            call.asked = asked
        return call.asked is not None

    async def ask(self, params: Json) -> Json:
        """The response to a question inside a call. Over stdio, it does not say which call that is."""
        own = _current.get(None)
        suspects = [own] if own else [call for call in self.running if not call.open] or list(self.running)
        if len(suspects) != 1:
            for call in suspects:
                # The question may be about another user's call, so its words are left out.
                call.note = call.note if call.declined else _UNCLEAR
            return {"action": "decline"}
        [call] = suspects
        why = _SHARED if self._shared else _why_not(call)
        try:
            form = self._form(params)
        except ValidationError:
            why = why or _UNUSABLE
        if why:
            call.decline(self._masks.hide(params["message"]), why)
            return {"action": "decline"}
        response: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        call.open.append((form, response))
        call.changed.set()
        return await response

    async def close(self) -> None:
        """While the session is still open, so that the server hears that its held calls are cancelled."""
        tasks = [call.task for call, _ in self.held.values()]
        for name in list(self.held):
            self._drop(name)
        if tasks:
            await asyncio.wait(tasks, timeout=1)

    def _form(self, params: Json) -> Form:
        return Form.model_validate(self._masks.hide(params))

    def _begin(self, call: Call, send: Callable[[Call], Awaitable[Json]]) -> None:
        async def work() -> Json:
            _current.set(call)
            return await send(call)

        def ended(task: asyncio.Task[Json]) -> None:
            self.running.remove(call)
            call.changed.set()
            if not task.cancelled():
                task.exception()  # Nobody may come back for it, and asyncio would log its words.

        self.running.add(call)
        call.task = asyncio.create_task(work())
        call.task.add_done_callback(ended)

    def _fill(
        self, call: Call, forms: dict[str, Form], texts: list[str | None], first: _Round | None = None
    ) -> dict[str, Json]:
        """The response to each form. Raises `AsksUser` until `texts` has all the answers."""
        answers, responses = iter(texts), {}
        for key, form in forms.items():
            filled = form.fill(answers, self._toolset, call.ctx.locale)
            if isinstance(filled, Prompt) and (why := _why_not(call)):
                call.decline(form.message, why)
                filled = {"action": "decline"}
            elif isinstance(filled, Prompt):
                begun = bool(call.open) and not call.reads
                inquiry = Inquiry(choices=filled.choices, state=first.packed() if first else "", begun=begun)
                raise AsksUser(Question(message=filled.text, inquiry=inquiry))
            elif ending := _ENDINGS.get(filled["action"]):
                call.decline(form.message, ending)
            responses[key] = filled
        return responses

    def _resume(self, name: str, ctx: ToolContext, texts: list[str | None]) -> Call:
        if name not in self.held:
            raise NoLongerWaiting
        call, timer = self.held.pop(name)
        timer.cancel()
        call.ctx, (form, response) = ctx, call.open[0]
        if response.done() or call.task.done():
            call.tell(form.message, _GAVE_UP)
            response.cancel()
        else:
            try:
                response.set_result(self._fill(call, {"": form}, texts)[""])
            except AsksUser:
                self._hold(name, call)
                raise
        call.open.popleft()
        return call

    def _hold(self, name: str, call: Call) -> None:
        self.held[name] = call, asyncio.get_running_loop().call_later(HOLD_SECONDS, self._drop, name)

    def _drop(self, name: str) -> None:
        call, timer = self.held.pop(name)
        timer.cancel()
        _abandon(call)

    def _drop_earlier_turns(self, ctx: ToolContext) -> None:
        """The user has moved on, and a server that does one thing at a time must be free for this call."""
        for name, (call, _) in list(self.held.items()):
            if call.ctx.thread_id == ctx.thread_id and call.ctx.requested_at < ctx.requested_at:
                self._drop(name)


def _abandon(call: Call) -> None:
    """The call is cancelled first, so that a server does not go on with it for want of an answer."""

    def release(_: object) -> None:
        for _form, response in call.open:
            if not response.done():
                response.set_result({"action": "cancel"})

    call.task.cancel()
    call.task.add_done_callback(release)


def _why_not(call: Call) -> str | None:
    if (answers := call.ctx.answers) is None:
        return _NOBODY
    size = sum(wire_size(answer.state) + wire_size(answer.text or "") for answer in answers)
    return _TOO_MANY if len(answers) >= _MOST_ANSWERS or size > _MOST_CARRIED_BYTES else None


def _latest(answers: Sequence[UserAnswer]) -> tuple[_Round | None, list[str | None]]:
    """The round that is being answered, and its answers so far."""
    for index in reversed(range(len(answers))):
        if state := answers[index].state:
            return _Round.model_validate(json.loads(state)), [answer.text for answer in answers[index:]]
    return None, []
