"""Tools that list videos. Each records its own page."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field

from sureloop import Result, ToolContext

from .. import pages
from ..pages import FirstOrigin, Query, cursor_text, keyword_of
from ..providers.allowance import Allowance
from ..providers.tikhub import Sort
from ..state import Page, Provider, State
from ..store import Store
from ..videos import Listing, Paging, SecUid, Video
from ..views import brief, commonest_tags, listed
from .common import RunId, providers_of

Keyword = Annotated[str, Field(min_length=1, max_length=200)]
Cursor = Annotated[
    Annotated[str, Field(max_length=200)] | Annotated[int, Field(ge=0, lt=2**63)],
    Field(description="next_cursor of the page before, exactly. Leave it out for the first page."),
]
KeywordOrigin = Annotated[
    Literal["demand", "tag"],
    Field(description="`tag` if the keyword is a candidate's tag that you are expanding."),
]
Parent = Annotated[int | None, Field(description="The page_id that led here. Worked out if left out.")]
Carried = Annotated[str, Field(max_length=16_000, description="Taken from the page before if left out.")]


async def douyin_search(
    ctx: ToolContext,
    run_id: RunId,
    keyword: Keyword,
    cursor: Cursor = "",
    origin: KeywordOrigin = "demand",
    parent_search_id: Parent = None,
) -> Result:
    """Search the internal service, which is free, for one page of videos. The page is recorded for you."""
    query = Query("internal", keyword_of(keyword))

    async def fetch(allowance: Allowance, paging: Paging) -> Listing:
        return await providers_of(ctx).internal.search(allowance, query.text, paging)

    return await _list(ctx, run_id, query, cursor, origin, parent_search_id, fetch)


async def douyin_search_tikhub(
    ctx: ToolContext,
    run_id: RunId,
    keyword: Keyword,
    cursor: Cursor = "",
    origin: KeywordOrigin = "demand",
    sort: Sort = "general",
    parent_search_id: Parent = None,
    search_id: Carried = "",
    backtrace: Carried = "",
) -> Result:
    """Search Douyin through TikHub for one page of videos: one billed call. The page is recorded for you."""
    query = Query("tikhub", keyword_of(keyword), _filters("tikhub", sort))

    async def fetch(allowance: Allowance, paging: Paging) -> Listing:
        if paging.cursor:
            # What was recorded comes first, since a model may miscopy a long token.
            paging = replace(
                paging, search_id=paging.search_id or search_id, backtrace=paging.backtrace or backtrace
            )
        return await providers_of(ctx).tikhub.search(allowance, query.text, sort, paging)

    return await _list(ctx, run_id, query, cursor, origin, parent_search_id, fetch)


async def douyin_user_videos(
    ctx: ToolContext,
    run_id: RunId,
    sec_uid: Annotated[SecUid, Field(min_length=1)],
    cursor: Cursor = "",
    parent_search_id: Parent = None,
) -> Result:
    """List one page of an author's hottest videos: one billed call. The page is recorded for you."""

    async def fetch(allowance: Allowance, paging: Paging) -> Listing:
        return await providers_of(ctx).tikhub.posts(allowance, sec_uid, paging)

    return await _list(
        ctx, run_id, Query("tikhub_author", sec_uid), cursor, "author", parent_search_id, fetch
    )


async def record_video_search_page(
    ctx: ToolContext,
    run_id: RunId,
    provider: Provider,
    query: Annotated[Keyword, Field(description="The keyword, or for `tikhub_author` the sec_uid.")],
    candidates: Annotated[list[Video], Field(max_length=100)],
    cursor: Cursor = "",
    has_more: bool = False,
    next_cursor: Annotated[Cursor, Field(description="As the page gave it.")] = "",
    origin: Literal["demand", "pagination", "tag", "author"] = "demand",
    sort: Sort = "general",
    parent_search_id: Parent = None,
) -> Result:
    """Store a page that came from elsewhere, even an empty one, and merge its candidates.

    The search tools record their own pages, and recording a page again adds nothing. Never invent one.
    The audit does not count a page stored here as a search.
    """
    by_author = provider == "tikhub_author"
    asked = Query(provider, query if by_author else keyword_of(query), _filters(provider, sort))
    first: FirstOrigin = "author" if by_author else "tag" if origin == "tag" else "demand"
    listing = Listing(candidates, has_more, Paging(str(next_cursor)))
    async with (await Store.current(ctx, run_id)).changing() as state:
        page, added = pages.find(state, asked, cursor_text(cursor)), 0
        if page is None:
            place = pages.place_of(state, asked, cursor_text(cursor), first, parent_search_id)
            page, added = pages.record(state, asked, place, listing, "model")
    return _result(state, page, added)


async def _list(
    ctx: ToolContext,
    run_id: str,
    query: Query,
    cursor: str | int,
    origin: FirstOrigin,
    parent: int | None,
    fetch: Callable[[Allowance, Paging], Awaitable[Listing]],
) -> Result:
    store = await Store.current(ctx, run_id)
    state = await store.read()
    if (known := pages.find(state, query, cursor_text(cursor))) and known.recorded_by == "code":
        return _result(state, known, 0)
    place = pages.place_of(state, query, cursor_text(cursor), origin, parent)
    listing = await fetch(providers_of(ctx).allowance(store, state.run), place.paging)
    async with store.changing() as state:
        page, added = pages.record(state, query, place, listing, "code")
    return _result(state, page, added)


def _filters(provider: Provider, sort: Sort) -> str:
    return f"sort={sort}" if provider == "tikhub" else ""


def _result(state: State, page: Page, added: int) -> Result:
    """The model is spared the candidates that are settled, and the tokens that are carried for it."""
    found = [state.candidates[aweme_id] for aweme_id in page.aweme_ids]
    open_ = [candidate for candidate in found if candidate.grade == "pending_evaluation"]
    paging: dict[str, Any] = {
        **page.model_dump(include={"page_id", "origin", "parent_search_id", "next_cursor", "stop_reason"}),
        "has_more": page.stop_reason is None,
        "new_candidates": added,
        "next": _advice(page),
        "billed_calls_left": state.billed_calls_left,
    }
    carried = {"search_id": page.search_id, "backtrace": page.backtrace} if page.provider == "tikhub" else {}
    summary = {"tags": commonest_tags(found), "already_graded": len(found) - len(open_)}
    return Result(
        {**paging, **carried, "candidates": [listed(candidate) for candidate in found]},
        for_model={**paging, **summary, "candidates": [brief(candidate) for candidate in open_]},
    )


def _advice(page: Page) -> str:
    if page.stop_reason:
        return pages.STOPS[page.stop_reason]
    if page.worth_following:
        return "Call again with next_cursor as the cursor. The audit requires it."
    return "This page brought nothing new, so you may stop this query."
