"""What we take from an AG-UI `RunAgentInput`: new user messages, and answers to our own questions.

The rest of `messages` is the client's copy of the history. It is never stored, so it cannot be forged.
"""

import re
from collections.abc import Container, Mapping
from functools import cached_property
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool

from sureloop.protocol.events import Decision, FrontendResult
from sureloop.protocol.record import replace
from sureloop.protocol.text import dump_json, wire_size
from sureloop.protocol.values import FrontendTool, OnDisconnect
from sureloop_gateway.body import Wire, validated
from sureloop_gateway.runs.content import bounded, text_only
from sureloop_gateway.views.messages import read_interrupt_id
from sureloop_platform.http.problems import invalid
from sureloop_platform.locales import Locale, Timezone
from sureloop_platform.thread.ids import MAX_ID_CHARACTERS, fits_a_path
from sureloop_platform.thread.state import State, Tail, WithFrontend
from sureloop_platform.thread.values import OpenQuestion

MAX_NEW_MESSAGES = 100
MAX_EDIT_BYTES = 256 * 1024
_OUR_IDS = re.compile(r"(msg|call)_[0-9a-f]{24}(-result|-late|-reasoning|-call)?")


def _fits_a_path(value: str) -> str:
    if not fits_a_path(value):
        raise ValueError("an id is part of a URL's path, so it cannot hold / or control characters")
    return value


Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARACTERS)]
PathId = Annotated[Id, AfterValidator(_fits_a_path)]


class ClientMessage(Wire):
    id: Id
    role: str
    content: Any = None
    tool_calls: Any = None
    tool_call_id: str | None = None
    error: str | None = None

    def is_whole(self, tail: Tail) -> bool:
        if self.id != tail.id:
            return self.tool_call_id == tail.id
        calls = self.tool_calls if isinstance(self.tool_calls, list) else ()
        return (len(str(self.content or "")), len(calls)) == (tail.characters, tail.calls)


class ClientTool(Wire):
    name: str = Field(pattern=r"^\P{Cc}{1,200}$")
    description: str | None = None
    parameters: dict[str, Any] | None = None


class ResumeEntry(Wire):
    interrupt_id: Id
    status: Literal["resolved", "cancelled"]
    payload: Any = None


def _fits_an_event(arguments: dict[str, Any]) -> dict[str, Any]:
    if wire_size(dump_json(arguments)) > MAX_EDIT_BYTES:
        raise ValueError("Arguments may take 256 KiB at most.")
    return arguments


class Verdict(Wire):
    approved: StrictBool
    edited_args: Annotated[dict[str, Any], AfterValidator(_fits_an_event)] | None = None
    reason: str | None = Field(default=None, max_length=2000)


class Approval(Verdict):
    review: StrictBool = False


class Answer(Wire):
    answer: str = Field(min_length=1, max_length=10_000)


class Region(Wire):
    timezone: Timezone | None = None
    locale: Locale | None = None


class Seen(Wire):
    """Where the history ends for a client that sends only new messages."""

    user_message_id: Id | None = None
    # Its newest answer or result.
    tail: Tail | None = None

    def is_current(self, state: State, turns: Mapping[str, int]) -> bool:
        return turns.get(self.user_message_id or "", 0) == state.turns and self.tail == state.tail


class Options(Region):
    """What we read of `forwardedProps`."""

    on_disconnect: OnDisconnect | None = None
    replaces: Id | None = None
    seen: Seen | None = None
    ephemeral: StrictBool = False


def options_in(forwarded_props: Any) -> Options:
    return validated(Options, forwarded_props if isinstance(forwarded_props, dict) else {}, "forwardedProps")


class RunInput(Wire):
    """AG-UI 1.0 `RunAgentInput`."""

    thread_id: PathId
    run_id: PathId
    messages: list[ClientMessage] = Field(default=[], fail_fast=True)
    protocol_version: str | None = None
    tools: Annotated[list[ClientTool], Field(max_length=128)] | None = None
    context: list[Any] | None = None
    state: Any = None
    forwarded_props: Any = None
    resume: Annotated[list[ResumeEntry], Field(max_length=256)] | None = None

    @cached_property
    def options(self) -> Options:
        return options_in(self.forwarded_props)

    @property
    def frontend_tools(self) -> tuple[FrontendTool, ...]:
        return tuple(
            FrontendTool(
                name=tool.name,
                description=tool.description or "",
                parameters={"type": "object", "properties": {}, **(tool.parameters or {})},
            )
            for tool in self.tools or ()
        )

    def app_data(self, shared_keys: Container[str]) -> str | None:
        """Stock clients send the shared state back, perhaps an old one. That is not the app's own data."""
        state = self.state
        if isinstance(state, dict):
            state = {key: value for key, value in state.items() if key not in shared_keys}
        given = {name: value for name, value in (("context", self.context), ("state", state)) if value}
        return bounded(dump_json(given), " and ".join(given)) if given else None

    @property
    def ids_to_look_up(self) -> list[str]:
        named = self.options.replaces, self.options.seen.user_message_id if self.options.seen else None
        return [*self._user_ids[-MAX_NEW_MESSAGES - 1 :], *filter(None, named)]

    @property
    def _user_ids(self) -> list[str]:
        return [message.id for message in self.messages if message.role == "user"]

    def carries_history(self, stored: Container[str]) -> bool:
        return any(id_ in stored for id_ in self._user_ids)

    def lacks_messages(self, state: State, stored: Mapping[str, int], new: int) -> bool:
        """Whether its copy of the history is behind the thread, or will be before its turn begins."""
        if not (self.options.seen or self.carries_history(stored)):
            return False
        if state.queue or (state.turn and not state.turn.waiting):
            return True
        if self.options.seen:
            return not self.options.seen.is_current(state, stored)
        if len(self._user_ids) - new < min(state.said, MAX_NEW_MESSAGES):
            return True
        return state.tail is not None and not any(message.is_whole(state.tail) for message in self.messages)

    def new_messages(self, stored: Container[str]) -> list[tuple[int, ClientMessage]]:
        """Each with its place in `messages`."""
        from_the_end = reversed(list(enumerate(self.messages)))
        new = list(takewhile(lambda pair: pair[1].role == "user" and pair[1].id not in stored, from_the_end))
        if len(new) > MAX_NEW_MESSAGES:
            raise invalid("messages", f"A run takes {MAX_NEW_MESSAGES} new messages at most.")
        seen = set()
        for index, message in reversed(new):
            field = f"messages[{index}].id"
            if message.id in seen:
                raise invalid(field, "Another new message has this id. Give each message its own.")
            if _OUR_IDS.fullmatch(message.id):
                reserved = "Ids made of msg_ or call_ and 24 hex digits are reserved for the server."
                raise invalid(field, f"{reserved} Use another form, such as a UUID.")
            seen.add(message.id)
        return new[::-1]

    def repeated_message(self, stored: Container[str]) -> str | None:
        return next((id_ for id_ in self._user_ids[-1:] if id_ in stored), None)

    def decisions(self, state: State) -> tuple[Decision, ...]:
        """Clients resend answers that are long settled, so only open questions' must be well formed."""
        found = []
        for index, entry in enumerate(self.resume or ()):
            call_id, number = read_interrupt_id(entry.interrupt_id)
            asked = _question(state, entry.interrupt_id) if entry.status == "resolved" else None
            decision, field = (
                Decision(call_id=call_id, question=number, approved=False),
                f"resume[{index}].payload",
            )
            if asked and asked.question.inquiry:
                decision = replace(
                    decision, approved=True, answer=validated(Answer, entry.payload, field).answer
                )
            elif asked:
                approval = validated(Approval, entry.payload, field)
                decision = replace(
                    decision,
                    approved=approval.approved,
                    edited_arguments=approval.edited_args,
                    reason=approval.reason,
                    review=approval.review and approval.edited_args is not None,
                )
            found.append(decision)
        return tuple(found)

    def answers_too_late(self, state: State, now: float) -> bool:
        """Whether a question that it answers has been closed, which the client may not have seen."""
        questions = [_question(state, entry.interrupt_id) for entry in self.resume or ()]
        return any(asked is None or asked.expires_at <= now for asked in questions)

    def frontend_results(self, state: State) -> tuple[FrontendResult, ...]:
        found = []
        for index, message in enumerate(self.messages):
            if message.role != "tool" or not (call_id := message.tool_call_id):
                continue
            if isinstance(_phase(state, call_id), WithFrontend):
                content = text_only(message.content or "", f"messages[{index}].content")
                error = bounded(message.error or "", f"messages[{index}].error") or None
                found.append(
                    FrontendResult(call_id=call_id, message_id=message.id, content=content, error=error)
                )
            elif message is self.messages[-1] and _OUR_IDS.fullmatch(call_id):
                # It only tells the loop which turn is meant.
                found.append(FrontendResult(call_id=call_id, message_id=message.id, content=""))
        return tuple(found)


def _phase(state: State, call_id: str) -> object:
    call = state.open_call(call_id)
    return call and call.phase


def _question(state: State, interrupt_id: str) -> OpenQuestion | None:
    """If it is still open."""
    named = read_interrupt_id(interrupt_id)
    return (
        next((it for it in state.turn.questions if (it.call_id, it.number) == named), None)
        if state.turn
        else None
    )
