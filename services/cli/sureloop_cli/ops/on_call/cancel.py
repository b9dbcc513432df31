"""`sureloop threads cancel`. Only an agent loop writes the log, so this asks one."""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import quote

from sureloop.bus import create_bus
from sureloop.protocol.events import CancelRun
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import SetupError
from sureloop_cli.commands import DEFAULT_URL, command
from sureloop_cli.ops.on_call.audit import audited
from sureloop_cli.ops.on_call.output import say, visible
from sureloop_cli.ops.on_call.records import Records, unreadable
from sureloop_platform.settings import Settings
from sureloop_platform.thread.state import State
from sureloop_platform.users.ids import subject_of, tenant_of

_POLL_SECONDS = 0.2


async def cancel_thread(
    records: Records, settings: Settings, name: Sequence[str], tenant: str | None, *, wait: float
) -> None:
    stored = await records.find(name, tenant)
    if stored.state is None:
        raise unreadable(stored.thread)
    thread, runs = stored.thread, _active(stored.state)
    if not runs:
        say(f"Thread {thread.key} has nothing to cancel.")
        return
    if not settings.kafka_servers:
        raise SetupError(_through_the_api(thread, runs, settings))
    bus = create_bus(settings)
    await bus.start()
    try:
        async with audited(records, "threads.cancel", thread):
            for run_id in runs:
                await bus.publish(REQUESTS, thread.key, CancelRun(thread=thread, run_id=run_id))
    finally:
        await bus.close()
    with suppress(TimeoutError):
        async with asyncio.timeout(wait):
            while (state := (await records.find([thread.key])).state) and set(runs) & set(_active(state)):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
            say(f"Thread {thread.key} has stopped. Its runs that ended: {', '.join(runs)}")
            return
    raise SetupError(
        f"The cancel is on Kafka, but thread {thread.key} has not stopped in {wait:g} s. "
        "It will when an agent loop reads it. Check that one is running, with the same SURELOOP_KAFKA_PREFIX."
    )


def _active(state: State) -> list[str]:
    """The queue first, or the next in it would begin."""
    return [turn.run_id for turn in (*state.queue, state.turn) if turn]


def _through_the_api(thread: Thread, runs: Sequence[str], settings: Settings) -> str:
    token = ""
    if settings.jwt_secret:
        tenant = [f"--tenant={name}"] if (name := tenant_of(thread.user_id)) else []
        whose = shlex.join([*tenant, "--", subject_of(thread.user_id)])
        token = f' -H "Authorization: Bearer $({command()} token {whose})"'
    elif settings.jwks_url:
        token = ' -H "Authorization: Bearer $THAT_USERS_TOKEN"'
    route = f"{DEFAULT_URL}/v1/threads/{quote(thread.id, safe='')}/cancel"
    calls = [f"  curl -X POST{token} {shlex.quote(f'{route}?runId=' + quote(run, safe=''))}" for run in runs]
    advice = (
        "Nothing was cancelled. For a cluster, set SURELOOP_KAFKA_SERVERS. `sureloop dev` has no bus that "
        "another process can reach, so ask its API, on the port that it uses:"
    )
    return "\n".join(map(visible, [advice, *calls]))
