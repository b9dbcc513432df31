"""Calling a read with no model and no log. Its answer comes through the live stream."""

import asyncio
import secrets
from contextlib import suppress

from sureloop.protocol.events import CallDirectly
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Outcome, Thread
from sureloop.runtime import clock
from sureloop.telemetry.tracing import current_traceparent, traceparent_from
from sureloop_gateway.auth import User
from sureloop_gateway.gateway import Gateway
from sureloop_platform.live.port import Answered

_RESEND_SECONDS = 3


def can_call_directly(gateway: Gateway) -> bool:
    return bool(gateway.settings.redis_url or not gateway.settings.kafka_servers)


async def outcome_of(
    gateway: Gateway,
    user: User,
    toolset: str,
    tool: str,
    arguments: str,
    timeout_seconds: float,
    traceparent: str | None = None,
) -> Outcome:
    ports, call_id, now = gateway.ports, f"call_{secrets.token_hex(12)}", clock.now()
    call = CallDirectly(
        thread=Thread.for_direct_call(user.id, call_id),
        call_id=call_id,
        toolset=toolset,
        tool=tool,
        arguments=arguments,
        caller=gateway.caller(user),
        requested_at=now,
        deadline=now + timeout_seconds + gateway.settings.accept_seconds,
        traceparent=current_traceparent() or traceparent_from(traceparent),
    )
    with ports.live.follow(call.thread.key) as items:
        await ports.live.listening(call.thread.key)
        while (left := call.deadline - clock.now()) > 0:
            await ports.bus.publish(REQUESTS, call.thread.key, call)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _RESEND_SECONDS)):
                    while True:
                        if isinstance(item := await items.get(), Answered):
                            return item.outcome
    return Outcome.failure("timeout", "The tool did not answer in time.")
