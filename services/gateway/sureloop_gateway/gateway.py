"""The parts that serving any request may need."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Any

from sureloop.protocol.values import Caller, Thread
from sureloop.runtime.errors import answering_within
from sureloop_gateway.asr import Asr
from sureloop_gateway.auth import Authenticator, User
from sureloop_gateway.profiles import profile_of
from sureloop_gateway.runs.run_input import Region
from sureloop_platform.agents.spec import Agent
from sureloop_platform.http.problems import Problem, being_erased, invalid
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.users.accounts import Accounts
from sureloop_platform.users.ids import account_key

ModelStatus = Callable[[], dict[str, Any]]


_MAX_TURNS_BYTES = 16 * 1024 * 1024


@dataclass(frozen=True)
class Gateway:
    ports: Ports
    agents: Mapping[str, Agent]
    settings: Settings
    authenticator: Authenticator
    accounts: Accounts
    asr: Asr | None = None
    # Known only where the model runs in this process.
    model_status: ModelStatus | None = None

    def agents_for(self, user: User) -> dict[str, Agent]:
        caller = Caller(scopes=user.scopes)
        return {name: agent for name, agent in self.agents.items() if not caller.lacks(agent.scopes)}

    async def active(self, user: User, *, only_reads: bool = False) -> User:
        """With their account. Refuses one who is suspended, or would add to what is being erased."""
        async with promptly():
            account = await self.accounts.get(user.id)
        if account.suspended:
            raise Problem(403, "suspended", "An administrator has suspended your account.")
        if account.erasing and not only_reads:
            raise being_erased()
        return replace(user, account=account)

    def caller(self, user: User, region: Region | None = None) -> Caller:
        """For a user who is `active`."""
        chosen = profile_of(user.account, self.settings).model_dump(exclude_none=True)
        given = region.model_dump(include={"timezone", "locale"}, exclude_none=True) if region else {}
        return Caller(
            scopes=user.scopes,
            tenant=user.tenant,
            claims=user.claims,
            has_own_quota=user.account.tokens_per_day is not None,
            **chosen | given,
        )


def promptly() -> AbstractAsyncContextManager[None]:
    return answering_within(5, "The database")


async def size_of_turns(log: ThreadLog, thread: Thread, first: int, last: int, refusal: str) -> int:
    """For turns that must be read all at once. Refuses them if they are too large for that."""
    if (size := sum((await log.sizes(thread, first, last)).values())) > _MAX_TURNS_BYTES:
        raise Problem(
            413, "thread_too_large", f"{refusal}: over 16 MiB of its log would be read.", field="threadId"
        )
    return size


def no_such_thread() -> Problem:
    return Problem(404, "thread_not_found", "You have no thread with this id.", field="threadId")


def no_such_message() -> Problem:
    return Problem(404, "message_not_found", "This thread has no message with this id.", field="messageId")


def bad_cursor() -> Problem:
    return invalid("cursor", "Pass on a `nextCursor` just as you got it.")


async def throttle(gateway: Gateway, key: str, what: str) -> None:
    limit = gateway.settings.runs_per_minute
    # By a hash, so that a count names nobody and an erasure need not reset it.
    if limit and (wait := math.ceil(await gateway.ports.live.throttle(account_key(key), limit))):
        detail = f"You may {what.format(limit)} a minute. Try again in {wait} seconds."
        raise Problem(429, "rate_limited", detail, headers={"Retry-After": str(wait)})
