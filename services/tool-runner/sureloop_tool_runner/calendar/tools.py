"""The five tools. Their docstrings are short because small models read them on every request."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sureloop import Ask, Result, ToolContext, ToolError, Toolset

from . import drafts, store, views

MOST_LISTED = 20

EventId = Annotated[str, Field(max_length=64)]
Line = Annotated[str, Field(max_length=200)]
Notes = Annotated[str, Field(max_length=1000)]
Time = Annotated[str, Field(max_length=120)]
Minutes = Annotated[int, Field(ge=1, le=drafts.LONGEST // timedelta(minutes=1))]

# An event's words are its owner's: nobody else can write one, and they approved each change as it was shown.
calendar = Toolset("calendar", migrations=Path(__file__).parent / "migrations", untrusted=False)
calendar.on_export(store.everything)
calendar.on_erase(store.erase)


async def ask_to_create(ctx: ToolContext, args: dict[str, Any]) -> Ask:
    return views.ask_to_create(ctx, drafts.new_event(ctx, **args))


@calendar.tool(effect="write", transactional=True, approval=ask_to_create)
async def create_calendar_event(
    ctx: ToolContext,
    title: Line,
    start_at: Time,
    end_at: Time | None = None,
    duration_minutes: Minutes | None = None,
    location: Line | None = None,
    notes: Notes | None = None,
) -> Result:
    """Add an event to the user's calendar.

    Args:
        title: A short name for the event.
        start_at: The day and time in the user's own words, like "tomorrow at 3pm", or ISO 8601.
        end_at: Only if the user said when it ends.
        duration_minutes: Only if the user said how long it lasts.
    """
    draft = drafts.new_event(ctx, title, start_at, end_at, duration_minutes, location, notes)
    return views.written(ctx, await store.add(ctx, draft), "created")


@calendar.tool(effect="read")
async def list_calendar_events(ctx: ToolContext, when: Time | None = None) -> Result:
    """List the user's calendar events, with their ids.

    Args:
        when: A day or period in the user's own words, like "tomorrow" or "next week". Default: upcoming.
    """
    period = drafts.period(ctx, when)
    found = await store.overlapping(ctx, period, limit=MOST_LISTED + 1)
    return views.listed(ctx, found[:MOST_LISTED], period, more=len(found) > MOST_LISTED)


@calendar.tool(effect="read", direct=True)
async def get_calendar_event(ctx: ToolContext, event_id: EventId) -> Result:
    """Show one calendar event in full.

    Args:
        event_id: The id from an earlier result.
    """
    return views.shown(ctx, await store.get(ctx, event_id))


async def ask_to_update(ctx: ToolContext, args: dict[str, Any]) -> Ask:
    changes = dict(args)
    old = await store.get(ctx, changes.pop("event_id"), lock=True)
    new = drafts.changed_event(ctx, old, **changes)
    if new == old:
        raise ToolError("The event is already like that. Give a new title, time, location or notes.")
    return views.ask_to_update(ctx, old, new)


@calendar.tool(effect="write", transactional=True, approval=ask_to_update)
async def update_calendar_event(
    ctx: ToolContext,
    event_id: EventId,
    title: Line | None = None,
    start_at: Time | None = None,
    end_at: Time | None = None,
    duration_minutes: Minutes | None = None,
    location: Line | None = None,
    notes: Notes | None = None,
) -> Result:
    """Move or change a calendar event. Give only what changes.

    Args:
        event_id: The id from an earlier result.
        start_at: The new day or time in the user's own words, like "4pm" or "Friday".
    """
    old = await store.get(ctx, event_id, lock=True)
    new = drafts.changed_event(ctx, old, title, start_at, end_at, duration_minutes, location, notes)
    await store.save(ctx, new)
    return views.written(ctx, new, "updated")


async def ask_to_delete(ctx: ToolContext, args: dict[str, Any]) -> Ask:
    return views.ask_to_delete(ctx, await store.get(ctx, args["event_id"], lock=True))


@calendar.tool(effect="write", transactional=True, approval=ask_to_delete)
async def delete_calendar_event(ctx: ToolContext, event_id: EventId) -> Result:
    """Delete a calendar event.

    Args:
        event_id: The id from an earlier result.
    """
    event = await store.get(ctx, event_id, lock=True)
    await store.remove(ctx, event)
    return views.written(ctx, event, "deleted")
