"""Events as questions for a person, cards for a frontend and short facts for a model."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from sureloop import Ask, Card, Link, Result, ToolContext

from .store import Event
from .when import Period
from .wording import for_locale


def ask_to_create(ctx: ToolContext, event: Event) -> Ask:
    details = {"location": event.location, "notes": event.notes}
    given = {name: value for name, value in details.items() if value}
    return _ask(ctx, for_locale(ctx.locale).create, event, event, given)


def ask_to_update(ctx: ToolContext, old: Event, new: Event) -> Ask:
    moved = (old.start_at, old.end_at) != (new.start_at, new.end_at)
    changes = {"time": _zoned_when(ctx, new)} if moved else {}
    for name in ("title", "location", "notes"):
        if getattr(old, name) != getattr(new, name):
            changes[name] = getattr(new, name)
    return _ask(ctx, for_locale(ctx.locale).update, old, new, changes)


def ask_to_delete(ctx: ToolContext, event: Event) -> Ask:
    return _ask(ctx, for_locale(ctx.locale).delete, event, event, {})


def written(ctx: ToolContext, event: Event, status: str) -> Result:
    return Result(_card(ctx, event, status), for_model={"status": status, **_for_model(ctx, event)})


def shown(ctx: ToolContext, event: Event) -> Result:
    notes = {"notes": event.notes} if event.notes else {}
    return Result(_card(ctx, event, "saved"), for_model=_for_model(ctx, event) | notes)


def listed(ctx: ToolContext, events: list[Event], period: Period, *, more: bool) -> Result:
    facts: dict[str, Any] = {"events": [_for_model(ctx, event) for event in events]}
    if period.start and period.end:
        # So that the model can tell which days "no events" is about.
        facts["period"] = for_locale(ctx.locale).span(period.start, period.end, ZoneInfo(ctx.timezone))
    if more:
        facts["more"] = (
            f"These are only the first {len(events)}. List a shorter or later period for the rest."
        )
    data = {
        "events": [_summary(ctx, event) for event in events],
        "from": period.start and _utc(period.start),
        "to": period.end and _utc(period.end),
        "timezone": ctx.timezone,
        "hasMore": more,
    }
    return Result(Card(type="calendar_list.v1", data=data), for_model=facts)


def _ask(ctx: ToolContext, question: str, old: Event, new: Event, details: dict[str, str]) -> Ask:
    words = for_locale(ctx.locale)
    lines = [question.format(title=old.title, when=_zoned_when(ctx, old))]
    for name, value in details.items():
        on_one_line = " ".join(value.split())
        lines.append(words.detail.format(label=words.labels[name], value=on_one_line or words.nothing))
    if new.start_at < ctx.requested_at.replace(second=0, microsecond=0):
        lines.insert(2 if "time" in details else 1, words.in_the_past)
    return Ask("\n".join(lines), card=_card(ctx, new, "pending"))


def _card(ctx: ToolContext, event: Event, status: str) -> Card:
    data = _summary(ctx, event) | {"notes": event.notes or None, "timezone": ctx.timezone, "status": status}
    link = Link(label=for_locale(ctx.locale).open, target=f"/calendar/events/{event.id}")
    exists = event.id is not None and status != "deleted"
    return Card(type="calendar_card.v1", data=data, actions=[link] if exists else [])


def _summary(ctx: ToolContext, event: Event) -> dict[str, Any]:
    return {
        "id": event.id,
        "title": event.title,
        "startAt": _utc(event.start_at),
        "endAt": _utc(event.end_at),
        "when": _when(ctx, event),
        "location": event.location or None,
    }


def _for_model(ctx: ToolContext, event: Event) -> dict[str, Any]:
    """No UTC here: a model would repeat it to the user as local time."""
    location = {"location": event.location} if event.location else {}
    return {"id": event.id, "title": event.title, "when": _when(ctx, event), **location}


def _when(ctx: ToolContext, event: Event) -> str:
    return for_locale(ctx.locale).span(event.start_at, event.end_at, ZoneInfo(ctx.timezone))


def _zoned_when(ctx: ToolContext, event: Event) -> str:
    return for_locale(ctx.locale).zoned_span(event.start_at, event.end_at, ZoneInfo(ctx.timezone))


def _utc(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
