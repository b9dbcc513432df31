"""One thread, as a frontend sees it through the public HTTP API."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from sureloop.client.blocking import Client
from sureloop.client.errors import ClientError
from sureloop.client.turns import ToolCall, Turn, calls_in
from sureloop.testing._scripted_model import ScriptedModel

_SETTLE_SECONDS = 120


class Conversation:
    def __init__(
        self,
        url: str,
        agent: str,
        token: str,
        model: ScriptedModel,
        region: Mapping[str, str],
        token_of: Callable[[str], str],
    ) -> None:
        self.thread_id = uuid.uuid4().hex
        self.model = model
        self._url, self._agent, self._token_of = url, agent, token_of
        # A test should see a refusal at once.
        self._client = Client(
            url, token, timezone=region.get("timezone"), locale=region.get("locale"), retry_seconds=0
        )
        self._turn = Turn("completed", "", [], None)

    @property
    def events(self) -> list[dict[str, Any]]:
        """The AG-UI events of the latest turn."""
        return self._turn.events

    def send(self, text: str, *, input: Mapping[str, Any] | None = None) -> Turn:
        with _as_assertions("run"):
            return self._took(self._client.run(self._agent, text, thread=self.thread_id, input=input))

    def approve(self, *calls: ToolCall, edit: Mapping[str, Any] | None = None) -> Turn:
        """Approve every waiting call, or only these and deny the rest. `edit` replaces the arguments."""
        with _as_assertions("run"):
            return self._took(self._client.approve(self._turn, *map(self._latest, calls), edit=edit))

    def deny(self, reason: str | None = None) -> Turn:
        with _as_assertions("run"):
            return self._took(self._client.deny(self._turn, reason))

    def answer(self, text: str | None, call: ToolCall | None = None) -> Turn:
        """Answer the first of the turn's `questions`, or this one. None declines."""
        with _as_assertions("run"):
            return self._took(self._client.answer(self._turn, text, call and self._latest(call)))

    def decide_as(
        self,
        approver: str,
        *,
        approved: bool = True,
        edit: Mapping[str, Any] | None = None,
        reason: str | None = None,
    ) -> Turn:
        """Decide the oldest pending call as another user of the tenant, who holds every scope.

        The turn is the one in which the model tells of the outcome.
        """
        if not (pending := self._with_approvers()):
            raise AssertionError("No call is pending.")
        oldest, inbox = pending[0], Client(self._url, self._token_of(approver), retry_seconds=0)
        with _as_assertions("decision"):
            inbox.decide(oldest["id"], approved, edit=edit, reason=reason)
        give_up_at = time.monotonic() + _SETTLE_SECONDS
        while any(it["id"] == oldest["id"] for it in self._with_approvers()):
            if time.monotonic() > give_up_at:
                raise TimeoutError(f"The call to {oldest['tool']} has not ended.")
            time.sleep(0.02)
        return self._took(self._client.wait(self.thread_id), oldest["toolCallId"])

    def _with_approvers(self) -> list[dict[str, Any]]:
        return [it for it in self._client.history(self.thread_id)["pending"] if it["on"] == "approval"]

    def _latest(self, call: ToolCall) -> ToolCall:
        """A test may name a call by what an earlier turn gave for it."""
        return next((it for it in self._turn.waiting if it.id == call.id), call)

    def _took(self, turn: Turn, *settled: str) -> Turn:
        """Adds the calls of earlier turns that this one ended."""
        if self.model.rejections:
            self.model.verify()
        if ended := {*settled, *(it.id for it in self._turn.waiting)} - {it.id for it in turn.calls}:
            calls = calls_in(self._client.history(self.thread_id, limit=1000))
            turn = replace(turn, calls=[*(it for it in calls.values() if it.id in ended), *turn.calls])
        self._turn = turn
        return turn


@contextmanager
def _as_assertions(what: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise AssertionError(f"The {what} was refused ({error.code}): {error.detail}") from None
    except ValueError as error:
        raise AssertionError(str(error)) from None
