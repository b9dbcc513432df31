"""Cursors, bounds and sizes of the pages of a list."""

import base64
import json
import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import Annotated, TypeVar

from fastapi import Query

from sureloop.protocol.text import clean_text
from sureloop_gateway.gateway import bad_cursor
from sureloop_gateway.views.history import PAGE_BYTES
from sureloop_platform.http.problems import invalid

R = TypeVar("R")

# A row's time, and its id among those of the same time.
Place = tuple[float, str]
Limit = Annotated[int, Query(ge=1, le=200)]


def place_of(cursor: str) -> Place | None:
    if not cursor:
        return None
    try:
        at, id_ = json.loads(base64.urlsafe_b64decode(cursor))
        if math.isfinite(at):
            return float(at), clean_text(id_)
    except (ValueError, TypeError, OverflowError, RecursionError):
        pass
    raise bad_cursor()


def time_of(text: str, field: str) -> float | None:
    """From ISO 8601. Without a zone it is in UTC."""
    if not text:
        return None
    try:
        given = datetime.fromisoformat(text)
        return given.replace(tzinfo=given.tzinfo or UTC).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise invalid(field, "Give a day or a time, such as 2026-01-31 or 2026-01-31T09:00:00Z.") from None


def fitting(characters: Sequence[int], limit: int) -> int:
    """How many rows of these sizes a page takes. A character may take four bytes."""
    return min(limit, max(1, sum(size <= PAGE_BYTES // 4 for size in accumulate(characters))))


def next_cursor(rows: Sequence[R], limit: int, place: Callable[[R], Place]) -> str | None:
    """`rows` has more than `limit` if there is another page."""
    if len(rows) <= limit:
        return None
    return base64.urlsafe_b64encode(json.dumps(place(rows[limit - 1])).encode()).decode()
