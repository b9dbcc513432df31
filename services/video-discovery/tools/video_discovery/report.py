"""The report: a card and a CSV, built from stored state alone."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

from sureloop import Card, File, Result

from .ages import shown_fit
from .audit import Audit, audit_state
from .state import FLAGS, Candidate, Grade, Page, State
from .views import brief, short_caption

CARD_TYPE = "video_report_card.v1"
COLUMNS = (
    *("grade", "aweme_id", "caption", "reason", "share_count", "audience_fit", "relevance", "author"),
    *("like_count", "coverage", "content_strength", "account_strength", "graded_by", "tags", "url"),
)
_BRIEF_PAGE = (
    "page_id",
    "parent_search_id",
    "origin",
    "query",
    "new_candidates",
    "next_cursor",
    "stop_reason",
)
# Text that a spreadsheet may turn into a number, a date, a time or a truth value, even in quotes.
_CONVERTIBLE = re.compile(
    r"""
      true | false
    | (?=.*\d) (?: [\W\det年月日时分秒] | [ap]m
                | (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+ )++
    """,
    re.VERBOSE | re.IGNORECASE,
)


def report(state: State, *, current: bool) -> Result:
    """`current` says that the run is the newest of the thread that asks."""
    verdict = audit_state(state)
    final = state.run.status == "audited" and verdict.can_finish
    ranked = sorted(state.candidates.values(), key=lambda c: (-(c.audience_fit or 0), -(c.share_count or 0)))
    groups = {grade: [c for c in ranked if c.grade == grade] for grade in get_args(Grade)}
    rows = {grade: [_row(candidate, state) for candidate in group] for grade, group in groups.items()}
    heading = {
        "final": final,
        "current": current,
        "counts": {grade: len(group) for grade, group in groups.items()},
        "warnings": list(_warnings(state, verdict)),
    }
    searches = list(_tree(state.pages, None, 0))
    data = {
        **heading,
        "run": state.run.model_dump(exclude={"user_id", "thread_key"}),
        **rows,
        "searches": searches,
    }
    if final:
        table = as_csv([*rows["primary"], *rows["rejected"]])
        data["csv"] = File(table, "text/csv", f"{state.run.run_id}.csv")
    for_model = {
        **heading,
        "run": state.run.model_dump(include={"run_id", "topic", "status", "billed_calls"}),
        "pending_evaluation": [brief(c) | {"lacking": c.lacking} for c in groups["pending_evaluation"]],
        "primary": [
            _verdict(candidate, "author", "audience_fit", "coverage") for candidate in groups["primary"]
        ],
        "rejected": [_verdict(candidate) for candidate in groups["rejected"]],
        "searches": [{key: page[key] for key in _BRIEF_PAGE} for page in searches],
    }
    return Result(Card(type=CARD_TYPE, data=data), for_model=for_model)


def as_csv(rows: list[dict[str, Any]]) -> bytes:
    """With a byte-order mark, without which Excel misreads Chinese."""
    text = io.StringIO()
    # A spreadsheet set to split at `;` would otherwise find a new cell inside a caption.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    writer.writerows([_cell(row[column]) for column in COLUMNS] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula, and from rounding a long id."""
    if isinstance(value, list):
        value = " ".join(f"#{tag}" for tag in value)
    if not isinstance(value, str):
        return value
    plain = unicodedata.normalize("NFKC", value)
    visible = "".join(c for c in plain if unicodedata.category(c)[0] not in "CZ")
    return f"'{value}" if visible.startswith(tuple("=+-@")) or _CONVERTIBLE.fullmatch(visible) else value


def _row(candidate: Candidate, state: State) -> dict[str, Any]:
    ages = candidate.ages(state.run.rules)
    fields = candidate.model_dump() | {
        "content_strength": ages.content.strength if candidate.content_portrait_attempted else None,
        "account_strength": ages.account.strength if candidate.account_portrait_attempted else None,
        "audience_fit": candidate.audience_fit and shown_fit(candidate.audience_fit),
        "url": f"https://www.douyin.com/video/{candidate.aweme_id}",
    }
    return {name: fields[name] for name in (*COLUMNS, *FLAGS)} | fields


def _verdict(candidate: Candidate, *more: str) -> dict[str, Any]:
    fields = candidate.model_dump(include={"aweme_id", "share_count", "reason", *more})
    return fields | {"caption": short_caption(candidate)}


def _tree(pages: list[Page], parent: int | None, depth: int) -> Iterator[dict[str, Any]]:
    """Each page, followed by those that came from it."""
    for page in pages:
        if page.parent_search_id == parent:
            yield {"depth": depth, **page.model_dump(exclude={"aweme_ids", "search_id", "backtrace"})}
            yield from _tree(pages, page.page_id, depth + 1)


def _warnings(state: State, verdict: Audit) -> Iterator[str]:
    """What a reader should know before trusting the lists."""
    if undone := sorted({gap.condition for gap in verdict.excused}):
        yield f"A budget ran out, which left work undone: {', '.join(undone)}."
    errors = Counter(item for c in state.candidates.values() for item in c.portrait_errors.items())
    for (side, error), count in errors.items():
        yield f"Candidates whose {side} portrait failed: {count}. {error}"
    if supplied := [str(page.page_id) for page in state.pages if page.recorded_by == "model"]:
        yield f"These pages were supplied by the model, not fetched: {', '.join(supplied)}."
    listed = {aweme_id for page in state.pages if page.recorded_by == "code" for aweme_id in page.aweme_ids}
    if unseen := [key for key, c in state.candidates.items() if key not in listed and not c.detail_verified]:
        yield f"Only the model says that these videos exist: {', '.join(unseen)}."
