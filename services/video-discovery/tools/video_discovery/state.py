"""All that is stored of a run. The `Facts` classes hold the part that an audit reads."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from .ages import AgeEvidence, Bucket, Coverage, normalize
from .settings import Budgets, Fraction, Rules
from .videos import Video

Provider = Literal["internal", "tikhub", "tikhub_author"]
Origin = Literal["demand", "pagination", "tag", "author"]
StopReason = Literal["no_more", "empty_page", "cursor_repeated", "page_budget"]
Grade = Literal["primary", "rejected", "pending_evaluation"]
Source = Literal["code", "model"]

FLAGS = (
    "content_portrait_attempted",
    "account_portrait_attempted",
    "age_portraits_normalized",
    "detail_verified",
)


class Run(BaseModel):
    run_id: str
    user_id: str
    thread_key: str
    topic: str
    audience: str
    rules: Rules
    budgets: Budgets
    # `audited` from a passing audit until the next change.
    status: Literal["open", "audited"] = "open"
    billed_calls: int = 0
    latest_audit: dict[str, Any] | None = None
    created_at: float


class PageFacts(BaseModel):
    page_id: int
    parent_search_id: int | None = Field(default=None, description="The page_id that this page came from.")
    provider: Provider = "tikhub"
    query: str
    origin: Origin
    has_more: bool = False
    next_cursor: str = ""
    new_candidates: int = 0
    stop_reason: StopReason | None = None
    recorded_by: Source = "code"

    @property
    def worth_following(self) -> bool:
        return self.new_candidates > 0


class Page(PageFacts):
    filters: str
    cursor: str
    page_number: int
    search_id: str
    backtrace: str
    aweme_ids: list[str]

    @property
    def worth_following(self) -> bool:
        """A page that held only other cards says nothing of the videos that come after it."""
        return super().worth_following or not self.aweme_ids


class CandidateFacts(BaseModel):
    aweme_id: str
    grade: Grade = "pending_evaluation"
    reason: str = ""
    tags: list[str] = []
    share_count: int | None = None
    relevance: Fraction | None = None
    audience_fit: Fraction | None = None
    coverage: Coverage = "none"
    unavailable: str = Field(default="", description="Why the video cannot be watched, if so.")
    detail_requested: bool = False
    detail_verified: bool = False
    content_portrait_attempted: bool = False
    account_portrait_attempted: bool = False
    age_portraits_normalized: bool = False

    @property
    def lacking(self) -> list[str]:
        return [flag for flag in FLAGS if not getattr(self, flag)]


class Candidate(Video, CandidateFacts):
    found_on_page: int
    play_url: str = ""
    content_portrait: list[Bucket] = []
    account_portrait: list[Bucket] = []
    # By side, where the provider's last word was an error.
    portrait_errors: dict[str, str] = {}
    graded_by: Source | None = None

    def ages(self, rules: Rules) -> AgeEvidence:
        return normalize(self.content_portrait, self.account_portrait, rules)


@dataclass
class State:
    run: Run
    pages: list[Page]
    candidates: dict[str, Candidate]

    @property
    def billed_calls_left(self) -> int:
        return self.run.budgets.billed_calls - self.run.billed_calls

    @property
    def details_left(self) -> int:
        return self.run.budgets.details - sum(c.detail_requested for c in self.candidates.values())
