"""The search tree: where a page belongs in it, and what recording one changes."""

from dataclasses import dataclass, field
from typing import Literal

from sureloop import ToolError

from .candidates import merge, settle
from .state import Candidate, Origin, Page, Provider, Source, State, StopReason
from .videos import Listing, Paging, Video, plain_words

FirstOrigin = Literal["demand", "tag", "author"]

STOPS: dict[StopReason, str] = {
    "no_more": "This query has no more pages.",
    "empty_page": "The page is empty, which ends this query. That is no failure.",
    "cursor_repeated": "The provider repeated a cursor, which ends this query.",
    "page_budget": "This query has used its budget of pages.",
}


@dataclass(frozen=True)
class Query:
    provider: Provider
    text: str
    filters: str = ""


@dataclass(frozen=True)
class Place:
    origin: Origin
    parent_search_id: int | None = None
    page_number: int = 1
    paging: Paging = field(default_factory=Paging)


def cursor_text(cursor: str | int) -> str:
    """The first page's is empty, though providers and models also write it as 0."""
    text = str(cursor).strip()
    return "" if text == "0" else text


def pages_of(state: State, query: Query) -> list[Page]:
    return [page for page in state.pages if Query(page.provider, page.query, page.filters) == query]


def find(state: State, query: Query, cursor: str) -> Page | None:
    return next((page for page in pages_of(state, query) if page.cursor == cursor), None)


def place_of(state: State, query: Query, cursor: str, origin: FirstOrigin, parent: int | None) -> Place:
    """The parent is worked out here, since the model would often leave it out."""
    if cursor:
        return _after(pages_of(state, query), cursor)
    if parent is not None and not any(page.page_id == parent for page in state.pages):
        raise ToolError(f"This run has no page {parent}. Leave parent_search_id out.")
    if origin == "demand":
        return Place(origin, parent)
    for candidate in state.candidates.values():
        tags = map(str.casefold, candidate.tags)
        if query.text == candidate.sec_uid if origin == "author" else query.text.casefold() in tags:
            return Place(origin, parent or candidate.found_on_page)
    if origin == "tag":
        raise ToolError(
            "No candidate of this run has that tag. Use one that has appeared, or origin `demand`."
        )
    return Place(origin, parent)


def record(state: State, query: Query, place: Place, listing: Listing, source: Source) -> tuple[Page, int]:
    """The stored page, and how many candidates this call added. Recording a page again adds none."""
    known = find(state, query, place.paging.cursor)
    # What a provider says replaces what the model said of the same page.
    if known and not (known.recorded_by == "model" and source == "code"):
        return known, 0
    page_id = known.page_id if known else len(state.pages) + 1
    before = len(state.candidates)
    for video in listing.videos:
        _add(state, video, page_id, source)
    added = len(state.candidates) - before
    page = Page(
        page_id=page_id,
        parent_search_id=known.parent_search_id if known else place.parent_search_id,
        provider=query.provider,
        query=query.text,
        filters=query.filters,
        origin=place.origin,
        cursor=place.paging.cursor,
        page_number=place.page_number,
        has_more=listing.has_more,
        next_cursor=cursor_text(listing.next.cursor),
        search_id=listing.next.search_id or place.paging.search_id,
        backtrace=listing.next.backtrace,
        aweme_ids=list(dict.fromkeys(video.aweme_id for video in listing.videos)),
        new_candidates=added + (known.new_candidates if known else 0),
        stop_reason=_stop_reason(state, query, place, listing),
        recorded_by=source,
    )
    state.pages[page_id - 1 : page_id] = [page]
    return page, added


def keyword_of(text: str) -> str:
    if not (keyword := plain_words(text)):
        raise ToolError("The keyword is empty. Give words to search for.")
    return keyword


def _add(state: State, video: Video, page_id: int, source: Source) -> None:
    """The model may name a video, but not change a known one, nor choose whose portrait it gets."""
    if (known := state.candidates.get(video.aweme_id)) is None:
        fields = video.model_dump(exclude={"sec_uid"} if source == "model" else None)
        state.candidates[video.aweme_id] = Candidate(**fields, found_on_page=page_id)
        settle(state.candidates[video.aweme_id], state.run.rules)
    elif source == "code":
        merge(known, video, state.run.rules)


def _after(pages: list[Page], cursor: str) -> Place:
    previous = next((page for page in pages if page.next_cursor == cursor), None)
    if previous is None:
        raise ToolError(
            "No page of this query gave that cursor. Copy next_cursor from the page before, with the same "
            "keyword and sort, or leave the cursor out for the first page."
        )
    if previous.stop_reason:
        raise ToolError(f"{STOPS[previous.stop_reason]} Go on with another query.")
    paging = Paging(cursor, previous.search_id, previous.backtrace)
    return Place("pagination", previous.page_id, previous.page_number + 1, paging)


def _stop_reason(state: State, query: Query, place: Place, listing: Listing) -> StopReason | None:
    earlier = [page.cursor for page in pages_of(state, query) if page.page_number < place.page_number]
    if not (listing.videos or (listing.other_cards and listing.has_more)):
        return "empty_page"
    if not (listing.has_more and listing.next.cursor):
        return "no_more"
    if cursor_text(listing.next.cursor) in (*earlier, place.paging.cursor):
        return "cursor_repeated"
    return "page_budget" if place.page_number >= state.run.budgets.pages_per_query else None
