"""The one shape in which every listing gives its videos."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

_MAX_TAGS = 30


def storable(text: str, limit: int) -> str:
    """No database keeps half of a surrogate pair, and PostgreSQL keeps no NUL."""
    return re.sub(r"[\x00\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text).strip()[:limit]


def plain_words(text: str) -> str:
    """A keyword or a tag, without what does not change its meaning."""
    return storable(" ".join(unicodedata.normalize("NFKC", text).strip().lstrip("#").split()), 200)


def distinct_tags(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(plain_words, tags))))[:_MAX_TAGS]


AwemeId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}$")]
SecUid = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.=-]{0,200}$")]
Count = Annotated[int, Field(ge=0, le=10**15)]


class Video(BaseModel):
    aweme_id: AwemeId
    caption: Annotated[str, AfterValidator(partial(storable, limit=2000))] = ""
    author: Annotated[str, AfterValidator(partial(storable, limit=200))] = ""
    sec_uid: SecUid = ""
    tags: Annotated[list[str], AfterValidator(distinct_tags)] = []
    share_count: Count | None = None
    like_count: Count | None = None


@dataclass(frozen=True)
class Paging:
    """What a provider needs to give the next page. Without a cursor, it gives the first."""

    cursor: str = ""
    search_id: str = ""
    backtrace: str = ""


@dataclass(frozen=True)
class Listing:
    videos: list[Video]
    has_more: bool = False
    next: Paging = field(default_factory=Paging)
    # Such as adverts and related searches. They show that a page without videos is not the end.
    other_cards: int = 0


@dataclass(frozen=True)
class Detail:
    video: Video
    play_url: str


@dataclass(frozen=True)
class Unavailable:
    why: str
