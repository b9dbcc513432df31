"""A user's list of threads: reading it, and searching it."""

from typing import Annotated, Self

from fastapi import APIRouter, Query, Request

from sureloop.protocol.text import clean_text
from sureloop.runtime.errors import answering_within
from sureloop_gateway.body import Wire
from sureloop_gateway.gateway import promptly
from sureloop_gateway.pages import Limit, next_cursor, place_of
from sureloop_gateway.routes.dependencies import OwnThread, TheGateway, TheUser
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.locales import iso_time
from sureloop_platform.thread.search import indexing_cost
from sureloop_platform.thread.state import Status
from sureloop_platform.thread.store import Listed

router = APIRouter(tags=["threads"])

# A user's first search indexes all of their threads.
_SEARCH_SECONDS = 60


class ThreadSummary(Wire):
    id: str
    agent: str
    title: str
    status: Status
    archived: bool
    updated_at: str

    @classmethod
    def of(cls, row: Listed) -> Self:
        return cls.model_validate(
            {**row._asdict(), "id": row.thread_id, "updated_at": iso_time(row.updated_at)}
        )


class ThreadPage(Wire):
    threads: list[ThreadSummary]
    next_cursor: str | None


@router.get("/v1/threads")
async def list_threads(
    request: Request,
    gateway: TheGateway,
    user: TheUser,
    q: Annotated[str, Query(max_length=200, description="Words in the title or the messages.")] = "",
    status: Status | None = None,
    agent: str = "",
    archived: bool = False,
    cursor: str = "",
    limit: Limit = 50,
) -> ThreadPage:
    """The most recently changed first."""
    equal = {name: value for name, value in (("status", status), ("agent", clean_text(agent))) if value}
    before, words = place_of(cursor), clean_text(q).strip()
    async with answering_within(_SEARCH_SECONDS, "The database") if words else promptly():
        if words:
            await allowance_of(request).work(await indexing_cost(gateway.ports.database, user.id))
        rows = await gateway.ports.log.listing(user.id, before, limit + 1, words, archived=archived, **equal)
    return ThreadPage(
        threads=[ThreadSummary.of(row) for row in rows[:limit]],
        next_cursor=next_cursor(rows, limit, lambda row: (row.updated_at, row.thread_id)),
    )


@router.get("/v1/threads/{thread_id}")
async def read_thread(found: OwnThread, gateway: TheGateway) -> ThreadSummary:
    return ThreadSummary.of(await gateway.ports.log.summary(found.thread))
