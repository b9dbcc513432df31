"""What to ask of the core for an event. The core leaves no trace of what it cannot take, so we look first."""

from sureloop.protocol.events import OpenRun
from sureloop.protocol.values import Caller, Thread
from sureloop.telemetry.tracing import traceparent_from
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.state import MAX_TRIGGERED, State
from sureloop_platform.thread.waits import OnFrontend, OnUser, waits
from sureloop_platform.triggers.causes import Cause, Refusal
from sureloop_platform.users.accounts import Accounts


async def request_for(
    ports: Ports, settings: Settings, cause: Cause, traceparent: str | None = None
) -> OpenRun | Thread:
    """The request to make or, if the event has had its run, that run's thread. Raises `Refusal`."""
    # In this order, so that a run which is opened between the two is not taken for a client's.
    has_the_id = await ports.log.opening(cause.thread, cause.run_id)
    if thread := await opened_in(ports, cause):
        return thread
    if has_the_id:
        raise Refusal("run_id_taken", "The thread's user has given this run's id to a run of their own.")
    account = await Accounts(ports.database).get(cause.thread.user_id)
    if account.suspended:
        raise Refusal("suspended", "An administrator has suspended this user.", "user")
    if account.erasing:
        raise Refusal("being_erased", "This user's data is being erased.", "user")
    head = await ports.log.head(cause.thread)
    _require_room(head.state)
    caller = Caller(
        scopes=cause.trigger.scopes,
        tenant=cause.tenant,
        name=account.name or None,
        timezone=account.timezone or settings.default_timezone,
        locale=account.locale or settings.default_locale,
        has_own_quota=account.tokens_per_day is not None,
    )
    return OpenRun(
        thread=cause.thread,
        run_id=cause.run_id,
        origin="trigger",
        agent=cause.agent,
        caller=caller,
        text=cause.trigger.message,
        payload=cause.payload,
        accept_by=head.database_time + settings.accept_seconds,
        erasures=account.erasures or 0,
        traceparent=traceparent_from(traceparent),
    )


async def opened_in(ports: Ports, cause: Cause) -> Thread | None:
    """The thread of the event's run, which a repeat's payload need not name."""
    if (key := await ports.log.triggered_in(cause.run_id)) is None:
        return None
    other = None if key == cause.thread.key else await ports.log.named(key)
    # An erased user's thread has no name.
    return other if other and other.id else cause.thread


def _require_room(state: State) -> None:
    if state.deleting:
        raise Refusal("busy", "This thread is being deleted.", "thread", passes=True)
    if len(state.queue) >= MAX_TRIGGERED:
        is_moving = not any(isinstance(wait, OnUser | OnFrontend) for wait in waits(state))
        behind = "" if is_moving else ", behind a question to its user"
        detail = f"{MAX_TRIGGERED} runs are waiting in this thread{behind}."
        raise Refusal("queue_full", detail, "thread", passes=is_moving)
