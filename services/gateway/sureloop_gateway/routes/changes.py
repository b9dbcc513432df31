"""Renaming, archiving, rating and forking. No run follows from these, so the gateway appends them itself."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request
from pydantic import AfterValidator, Field, StrictBool

from sureloop.protocol.record import replace
from sureloop.protocol.text import clean_text
from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop_gateway.body import Wire, documented, read_json, validated
from sureloop_gateway.forks import fork
from sureloop_gateway.gateway import no_such_message, no_such_thread, promptly, throttle
from sureloop_gateway.routes.dependencies import Found, OwnThread, TheGateway, TheUser
from sureloop_gateway.routes.lists import ThreadSummary
from sureloop_gateway.runs.run_input import Id, PathId
from sureloop_platform import metrics
from sureloop_platform.db.tables import feedback
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import invalid
from sureloop_platform.ports import Ports
from sureloop_platform.thread.entries import FeedbackGiven, ModelReplied, NoticeGiven, ThreadChanged
from sureloop_platform.thread.fold import apply
from sureloop_platform.users.ids import tenant_of

router = APIRouter(tags=["threads"])


def _one_line(title: str) -> str:
    if not title.split():
        raise ValueError("a title cannot be blank")
    return " ".join(title.split())


class Change(Wire, extra="forbid"):
    title: Annotated[str, Field(max_length=200), AfterValidator(_one_line)] | None = None
    archived: StrictBool | None = None


class Feedback(Wire, extra="forbid"):
    rating: Literal["up", "down"] | None
    comment: str | None = Field(default=None, max_length=2000)


class Fork(Wire, extra="forbid"):
    thread_id: PathId
    message_id: Id | None = None


@router.patch("/v1/threads/{thread_id}", openapi_extra=documented(Change))
async def change_thread(found: OwnThread, request: Request, gateway: TheGateway) -> ThreadSummary:
    given = validated(Change, await read_json(request))
    await throttle(gateway, f"changes:{found.thread.user_id}", "make {} changes")
    if given.title or given.archived is not None:
        changed = ThreadChanged(turn=found.state.turns, title=given.title, archived=given.archived)
        await _append(gateway.ports, found, changed)
    return ThreadSummary.of(await gateway.ports.log.summary(found.thread))


@router.put("/v1/threads/{thread_id}/messages/{message_id}/feedback", openapi_extra=documented(Feedback))
async def give_feedback(message_id: str, found: OwnThread, request: Request, gateway: TheGateway) -> Feedback:
    """It replaces any earlier feedback on the message. A `rating` of null takes that back."""
    given = validated(Feedback, await read_json(request))
    await throttle(gateway, f"changes:{found.thread.user_id}", "make {} changes")
    if (message := await gateway.ports.log.message(found.thread, clean_text(message_id))) is None:
        raise no_such_message()
    if not isinstance(message, ModelReplied | NoticeGiven):
        raise invalid("messageId", "Only a message of the assistant's can be rated.")
    entry = FeedbackGiven(turn=message.turn, run_id=message.run_id, about=message_id, **given.model_dump())
    await _append(gateway.ports, found, entry)
    if given.rating:
        metrics.FEEDBACK.labels(found.state.agent, given.rating).inc()
    return given


@router.post("/v1/threads/{thread_id}/fork", status_code=201, openapi_extra=documented(Fork))
async def fork_thread(
    found: OwnThread, request: Request, gateway: TheGateway, user: TheUser
) -> ThreadSummary:
    """A copy, through the turn of `messageId` or else the last that has ended. Nothing runs again."""
    given = validated(Fork, await read_json(request))
    await throttle(gateway, f"runs:{found.thread.user_id}", "start {} runs")
    copy = Thread(user_id=found.thread.user_id, id=given.thread_id)
    await fork(
        gateway, found.thread, found.state, copy, given.message_id, user.admission, allowance_of(request)
    )
    return ThreadSummary.of(await gateway.ports.log.summary(copy))


async def _append(ports: Ports, found: Found, entry: ThreadChanged | FeedbackGiven) -> None:
    """It leaves the thread's waits as they are, and so its due time too."""
    async with promptly():
        while True:
            stored = await ports.log.head(found.thread)
            if not stored.exists or stored.state.epoch != found.state.epoch:
                raise no_such_thread()
            entry = replace(entry, seq=stored.state.head + 1, at=clock.now())
            after = apply(stored.state, entry)
            records = {feedback: [_row(found, entry)]} if isinstance(entry, FeedbackGiven) else None
            if await ports.log.append(found.thread, [entry], after, stored.due_at, records=records):
                ports.live.tell_of(found.thread, stored.state, [entry], after)
                return


def _row(found: Found, given: FeedbackGiven) -> dict[str, Any]:
    thread = found.thread
    return {
        "user_id": thread.user_id,
        "thread_id": thread.id,
        "message_id": given.about,
        "tenant": tenant_of(thread.user_id),
        "agent": found.state.agent,
        "rating": given.rating,
        "comment": given.comment if given.rating else None,
        "at": given.at,
    }
