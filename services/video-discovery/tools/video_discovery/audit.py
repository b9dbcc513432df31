"""Whether a run may finish. One function judges stored and supplied state alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from .candidates import objection_to_primary, shortfall
from .settings import Rules
from .state import CandidateFacts, PageFacts, State
from .videos import plain_words

Condition = Literal["pagination", "tag_expansion", "keywords", "evidence", "pending", "wrongful_rejection"]

_TOOLS = {
    "internal": "douyin_search",
    "tikhub": "douyin_search_tikhub",
    "tikhub_author": "douyin_user_videos",
}
_SUGGESTED_TAGS = 5


class Gap(BaseModel):
    condition: Condition
    advice: str
    aweme_ids: list[str] = []


class Audit(BaseModel):
    can_finish: bool
    missing: list[Gap]
    # Left undone because a budget ran out.
    excused: list[Gap]


@dataclass(frozen=True)
class Process:
    pages: Sequence[PageFacts]
    candidates: Sequence[CandidateFacts]
    rules: Rules
    billed_budget_spent: bool = False
    detail_budget_spent: bool = False
    only_details_affordable: bool = False

    @property
    def fetched_pages(self) -> list[PageFacts]:
        """A page that the model supplied proves no search."""
        return [page for page in self.pages if page.recorded_by == "code"]

    @property
    def searching_unaffordable(self) -> bool:
        return self.billed_budget_spent or self.only_details_affordable


def audit_state(state: State) -> Audit:
    process = Process(
        state.pages,
        list(state.candidates.values()),
        state.run.rules,
        billed_budget_spent=state.billed_calls_left <= 0,
        detail_budget_spent=state.details_left <= 0,
        only_details_affordable=state.billed_calls_left <= state.run.budgets.kept_for_details,
    )
    return audit(process)


def audit(process: Process) -> Audit:
    checks = (_pagination, _tag_expansion, _keywords, _evidence, _pending, _rejections)
    gaps: dict[tuple[bool, str, str], Gap] = {}
    for check in checks:
        for gap, excused in check(process):
            # Candidates that need the same thing are named together.
            if (first := gaps.setdefault((excused, gap.condition, gap.advice), gap)) is not gap:
                first.aweme_ids += gap.aweme_ids
    missing = [gap for (excused, *_), gap in gaps.items() if not excused]
    return Audit(
        can_finish=not missing,
        missing=missing,
        excused=[gap for (excused, *_), gap in gaps.items() if excused],
    )


# Each gap comes with whether a spent budget excuses it.
Findings = Iterator[tuple[Gap, bool]]


def _pagination(process: Process) -> Findings:
    followed = {page.parent_search_id for page in process.fetched_pages if page.origin == "pagination"}
    for page in process.fetched_pages:
        open_ended = page.has_more and page.stop_reason in (None, "page_budget")
        if open_ended and page.worth_following and page.page_id not in followed:
            advice = (
                f"Page {page.page_id} ({page.query}) has more, which may bring new candidates. "
                f"Call {_TOOLS[page.provider]} as before, with cursor {page.next_cursor or 'next_cursor'}."
            )
            unaffordable = process.searching_unaffordable and page.provider != "internal"
            yield Gap(condition="pagination", advice=advice), unaffordable or page.stop_reason is not None


def _tag_expansion(process: Process) -> Findings:
    searched = _keywords_of(process)
    tags = Counter(tag for c in process.candidates for tag in c.tags if _folded(tag) not in searched)
    if tags and not any(page.origin == "tag" for page in process.fetched_pages):
        examples = ", ".join(tag for tag, _ in tags.most_common(_SUGGESTED_TAGS))
        advice = f"No tag was expanded. Search for one with origin `tag`. The commonest are: {examples}."
        yield Gap(condition="tag_expansion", advice=advice), process.searching_unaffordable


def _keywords(process: Process) -> Findings:
    if len(searched := _keywords_of(process)) < 2:
        advice = f"Search for at least two different keywords, with a search tool. So far: {len(searched)}."
        # A run that never got a page has found nothing out, whatever it spent.
        excused = process.searching_unaffordable and bool(process.fetched_pages)
        yield Gap(condition="keywords", advice=advice), excused


def _evidence(process: Process) -> Findings:
    for candidate in process.candidates:
        if candidate.grade == "primary":
            if objection := objection_to_primary(candidate, process.rules):
                yield _about(candidate, "evidence", f"This cannot be primary. {objection}"), False
        elif _is_contender(candidate, process.rules) and candidate.lacking:
            advice = (
                f"Relevant and not ruled out, but without {', '.join(candidate.lacking)}. "
                "Call batch_fetch_portraits, then douyin_detail, and grade again."
            )
            yield _about(candidate, "evidence", advice), _is_unaffordable(candidate, process)


def _pending(process: Process) -> Findings:
    advice = "Grade these as primary or rejected, with batch_save_video_candidate_evaluations."
    for candidate in process.candidates:
        if candidate.grade == "pending_evaluation":
            yield _about(candidate, "pending", advice), False


def _rejections(process: Process) -> Findings:
    for candidate in process.candidates:
        if candidate.grade == "rejected" and (wrong := _why_wrongful(candidate, process)):
            yield _about(candidate, "wrongful_rejection", wrong), False


def _why_wrongful(candidate: CandidateFacts, process: Process) -> str | None:
    if not candidate.reason.strip():
        return "Rejected without a reason. Save the grade again, with one."
    if not _is_contender(candidate, process.rules) or _is_unaffordable(candidate, process):
        return None
    if candidate.content_portrait_attempted and candidate.coverage in ("account_only", "none"):
        return "A missing content portrait is no ground for rejection. Grade by the account's portrait."
    return None if candidate.lacking else "Rejected, though it meets every threshold. Grade it primary."


def _is_contender(candidate: CandidateFacts, rules: Rules) -> bool:
    """The shortlist: judged relevant, and not ruled out by anything that is known."""
    return candidate.relevance is not None and shortfall(candidate, rules) is None


def _is_unaffordable(candidate: CandidateFacts, process: Process) -> bool:
    no_detail = process.detail_budget_spent and not (candidate.detail_requested or candidate.detail_verified)
    no_portrait = process.only_details_affordable and not candidate.age_portraits_normalized
    return bool(candidate.lacking) and (process.billed_budget_spent or no_detail or no_portrait)


def _keywords_of(process: Process) -> set[str]:
    return {_folded(page.query) for page in process.fetched_pages if page.origin in ("demand", "tag")}


def _folded(keyword: str) -> str:
    return plain_words(keyword).casefold()


def _about(candidate: CandidateFacts, condition: Condition, advice: str) -> Gap:
    return Gap(condition=condition, advice=advice, aweme_ids=[candidate.aweme_id])
