"""Cursors for lists that are in order of time, the newest first."""

import base64
import json
import math
from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

from fastapi import Query

from sureloop.protocol.text import clean_text
from sureloop_gateway.gateway import bad_cursor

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


def next_cursor(rows: Sequence[R], limit: int, place: Callable[[R], Place]) -> str | None:
    """`rows` has more than `limit` if there is another page."""
    if len(rows) <= limit:
        return None
    return base64.urlsafe_b64encode(json.dumps(place(rows[limit - 1])).encode()).decode()
