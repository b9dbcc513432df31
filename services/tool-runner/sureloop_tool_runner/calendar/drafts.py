"""From a call's arguments to the event that it would leave.

Asking and running both come through here, so a person approves what is then stored.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sureloop import ToolContext, ToolError

from .store import Event
from .when import Period, Span, UnclearTime, resolve_end, resolve_move, resolve_new, resolve_period

USUAL_LENGTH = timedelta(hours=1)
LONGEST = timedelta(days=366)

# Control characters, and those that reorder text, could make a question show what is not there.
_INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def new_event(
    ctx: ToolContext,
    title: str,
    start_at: str,
    end_at: str | None,
    duration_minutes: int | None,
    location: str | None,
    notes: str | None,
) -> Event:
    if not _line(title):
        raise ToolError("The title is empty. Give the event a short name.")
    with _as_tool_error("start_at"):
        span = resolve_new(start_at, ctx.requested_at, ZoneInfo(ctx.timezone))
    end = _end(ctx, span, end_at, duration_minutes, None)
    return Event(None, _line(title), span.start, end, _line(location), _text(notes))


def changed_event(
    ctx: ToolContext,
    event: Event,
    title: str | None,
    start_at: str | None,
    end_at: str | None,
    duration_minutes: int | None,
    location: str | None,
    notes: str | None,
) -> Event:
    span = Span(event.start_at)
    if words := _line(start_at):
        with _as_tool_error("start_at"):
            span = resolve_move(words, ctx.requested_at, ZoneInfo(ctx.timezone), event.start_at)
    return replace(
        event,
        title=_line(title) or event.title,
        start_at=span.start,
        end_at=_end(ctx, span, end_at, duration_minutes, event),
        location=event.location if location is None else _line(location),
        notes=event.notes if notes is None else _text(notes),
    )


def period(ctx: ToolContext, when: str | None) -> Period:
    with _as_tool_error("when"):
        return resolve_period(_line(when) or "upcoming", ctx.requested_at, ZoneInfo(ctx.timezone))


def _end(
    ctx: ToolContext, span: Span, end_at: str | None, minutes: int | None, old: Event | None
) -> datetime:
    was = Span(old.start_at, old.end_at) if old else None
    usual_length = old.end_at - old.start_at if old else USUAL_LENGTH
    ends = {"start_at": span.end} if span.end else {}
    if words := _line(end_at):
        with _as_tool_error("end_at"):
            ends["end_at"] = resolve_end(words, ctx.requested_at, ZoneInfo(ctx.timezone), span.start, was)
    if minutes:
        ends["duration_minutes"] = span.start + timedelta(minutes=minutes)
    if len(set(ends.values())) > 1:
        raise ToolError(f"{' and '.join(ends)} give different ends. Give only what the user said.")
    end = next(iter(ends.values()), span.start + usual_length)
    if end - span.start > LONGEST:
        raise ToolError(f"An event lasts at most {LONGEST.days} days. Ask the user when it ends.")
    return end


@contextmanager
def _as_tool_error(argument: str) -> Iterator[None]:
    try:
        yield
    except UnclearTime as error:
        raise ToolError(f"{argument}: {error}") from None


def _text(given: str | None) -> str:
    return _INVISIBLE.sub("", given or "").strip()


def _line(given: str | None) -> str:
    return " ".join(_text(given).split())
