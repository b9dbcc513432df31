"""The record of calls that have effects, shared by a runner's replicas.

A call may be delivered more than once, to any replica. It has one row, which decides whether it runs and
how it is answered. Later the row is emptied: it loses the result's text, and keeps only how the call ended.
"""

import secrets
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import (
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    MetaData,
    Row,
    String,
    Table,
    Text,
    case,
    delete,
    false,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncConnection

from sureloop.database.engine import Database
from sureloop.database.statements import DatabaseClock
from sureloop.protocol.values import Outcome, Question, Reply
from sureloop.runtime import clock
from sureloop.runtime.disk import has_room
from sureloop.tools.runner import long_replies

metadata = MetaData()
ledger = Table(
    "sureloop_ledger",
    metadata,
    Column("call_id", String(64), primary_key=True),
    Column("tool", String(200), nullable=False),
    Column("phase", String(16), nullable=False),  # asked, running or done
    Column("on_crash", String(16), nullable=False),
    Column("owner", String(64), nullable=False),
    Column("lease_until", Double, nullable=False, index=True),
    Column("starts", Integer, nullable=False),
    Column("reply", Text),
    Column("created_at", Double, nullable=False),
    Column("emptied", Boolean, nullable=False, server_default=false()),
    Index("sureloop_ledger_to_empty", "emptied", "lease_until"),
)

# What is left if a runner dies during a call: nothing, an effect that is safe to repeat, or an unknown one.
OnCrash = Literal["rolls_back", "repeatable", "unknown"]

MAX_STARTS = 3
# A runner that has stopped renewing may only be cut off. A call that cannot be repeated gains nothing from
# haste, so it is first marked as doubted, and is given up on only after this many leases more.
_DOUBTED, _DOUBT_LEASES = "doubted", 5
# Far beyond any call's deadline, after which no copy of it is started.
_KEEP_SECONDS = 7 * 86400
# A result is needed until the loop has it, which an outage may delay.
_RESULT_SECONDS = 86400
_BATCH = 200
_LARGE_CHARACTERS = 100_000
_REPLY: TypeAdapter[Reply] = TypeAdapter(Reply)

LOST = Outcome.failure(
    "outcome_unknown", "The tool's runner stopped during this call. It may or may not have taken effect."
)
KEEPS_CRASHING = Outcome.failure("tool_failed", "The tool's runner stopped on every try.", fault=True)


@dataclass(frozen=True)
class Claim:
    """The right to run one call, for as long as its lease is renewed."""

    on_crash: OnCrash
    owner: str = field(default_factory=lambda: secrets.token_hex(16))
    first: bool = True

    def unrun(self, outcome: Outcome) -> Outcome:
        """What to say if the holder does not run the call, or breaks. An earlier holder may have run it."""
        return outcome if self.first or self.on_crash == "rolls_back" else LOST


class Ledger:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database = database
        self._lease_seconds = lease_seconds

    async def enter(
        self, call_id: str, tool: str, proposal: Claim | Reply, *, approvals: int | None
    ) -> Claim | Reply | None:
        """Propose to run the call, or to answer it unrun. Returns that, or what was recorded before it.

        None means that a live runner has the call. A recorded question is repeated until the call comes
        with more `approvals` than it had then. A cancel passes `approvals=None`, which ends any question.
        """
        async with self._database.write_promptly() as connection:
            try:
                row = {
                    "call_id": call_id,
                    "tool": tool,
                    "created_at": clock.now(),
                    **self._columns(proposal, 0),
                }
                await connection.execute(ledger.insert().values(row))
            except IntegrityError:
                return await self._enter_again(connection, call_id, proposal, approvals)
            return proposal

    async def has_begun(self, call_id: str) -> bool:
        async with self._database.connect() as connection:
            return bool(await connection.scalar(select(ledger.c.starts).filter_by(call_id=call_id)))

    async def any_held(self, call_ids: Collection[str]) -> bool:
        """A runner renews a call's lease for as long as its tool runs, even after it has been answered."""
        held = ledger.c.call_id.in_(call_ids), ledger.c.starts > 0, ledger.c.lease_until > DatabaseClock()
        async with self._database.connect() as connection:
            return await connection.scalar(select(ledger.c.call_id).where(*held).limit(1)) is not None

    async def finish(self, call_id: str, claim: Claim, outcome: Reply) -> Reply | None:
        """Record the outcome if the claim still holds. Return what may be said of the call."""
        async with self._database.write() as connection:
            if await self.finish_within(connection, call_id, claim, outcome):
                return outcome
            row = await _read(connection, call_id)
            stored = await _reply_of(connection, row) if row.phase == "done" else None
            if isinstance(outcome, Question):
                return stored
            # We were slow, not dead, so our outcome replaces `outcome_unknown`. A failure does so only if
            # no other runner tried the call, since that try may have succeeded.
            knows_better = outcome.error is None or (outcome.settles and row.starts == 1)
            if isinstance(stored, Outcome) and stored.error == "outcome_unknown" and knows_better:
                await connection.execute(_row(call_id).values(reply=await _kept(connection, outcome)))
                return outcome
            return stored

    async def finish_within(
        self, connection: AsyncConnection, call_id: str, claim: Claim, outcome: Reply
    ) -> bool:
        held = _row(call_id).where(ledger.c.owner == claim.owner, ledger.c.phase == "running")
        # After a question, only a copy with its answer may claim the call, and its tries are counted afresh.
        ending = {"phase": "asked", "starts": 0} if isinstance(outcome, Question) else {"phase": "done"}
        result = await connection.execute(held.values(**ending, reply=await _kept(connection, outcome)))
        return result.rowcount == 1

    async def renew(self, claims: Collection[tuple[str, Claim]]) -> None:
        ours = (
            ledger.c.call_id.in_([call_id for call_id, _ in claims]),
            ledger.c.owner.in_([claim.owner for _, claim in claims]),
        )
        renewal = update(ledger).where(*ours)
        undoubted = case((ledger.c.on_crash == _DOUBTED, "unknown"), else_=ledger.c.on_crash)
        async with self._database.write_promptly() as connection:
            await connection.execute(renewal.values(lease_until=self._lease_end(), on_crash=undoubted))

    async def forget(self, call_id: str) -> None:
        """Empty the call's row. If the call is still running, its result will not be kept either."""
        await self._empty(call_id)
        await self._database.scrub()

    async def prune(self) -> None:
        now, emptied = clock.now(), False
        async with self._database.write() as connection:
            old = await connection.execute(delete(ledger).where(ledger.c.lease_until < now - _KEEP_SECONDS))
            await long_replies.prune(connection, ledger.c.reply)
        full = select(ledger.c.call_id).filter_by(emptied=False)
        full = full.where(ledger.c.lease_until < now - _RESULT_SECONDS).limit(_BATCH)
        while True:
            async with self._database.connect() as connection:
                call_ids = (await connection.execute(full)).scalars().all()
            if not call_ids:
                break
            for call_id in call_ids:
                await self._empty(call_id)
            emptied = True
        if emptied or old.rowcount:
            await self._database.scrub()

    async def _empty(self, call_id: str) -> None:
        full = select(ledger).filter_by(call_id=call_id, emptied=False)
        async with self._database.write() as connection:
            while row := (await connection.execute(full)).first():
                try:
                    reply = row.reply and _emptied(await _reply_of(connection, row))
                except ValidationError:
                    # A newer release wrote it, or another replica has just taken its parts away.
                    reply = _emptied(LOST)
                unchanged = _row(call_id).filter_by(phase=row.phase, owner=row.owner, emptied=False)
                if (await connection.execute(unchanged.values(reply=reply, emptied=True))).rowcount:
                    await long_replies.remove(connection, row.reply)

    async def _enter_again(
        self, connection: AsyncConnection, call_id: str, proposal: Claim | Reply, approvals: int | None
    ) -> Claim | Reply | None:
        row = await _read(connection, call_id)
        unchanged = _row(call_id).filter_by(phase=row.phase, owner=row.owner, lease_until=row.lease_until)
        if row.phase != "running":
            said = await _reply_of(connection, row)
            if isinstance(said, Outcome) or (approvals is not None and approvals <= said.approvals):
                return said
        else:
            if isinstance(proposal, Claim) and row.owner == proposal.owner:
                return replace(proposal, first=row.starts == 1)  # Our own claim, retried after an outage.
            if not row.lapsed:
                return None
            if row.on_crash == "unknown":
                patience = DatabaseClock() + _DOUBT_LEASES * self._lease_seconds
                await connection.execute(unchanged.values(on_crash=_DOUBTED, lease_until=patience))
                return None
            if isinstance(proposal, Question) and row.on_crash == "repeatable":
                return None  # Recording a question would erase the fact that the call has begun.
            proposal = _after_crash(row, proposal)
        result = await connection.execute(unchanged.values(self._columns(proposal, row.starts)))
        return proposal if result.rowcount == 1 else None

    def _columns(self, proposal: Claim | Reply, starts: int) -> dict[str, Any]:
        common = {
            "lease_until": self._lease_end(),
            "owner": "",
            "on_crash": "",
            "starts": starts,
            "emptied": False,
        }
        if isinstance(proposal, Claim):
            return common | {
                "phase": "running",
                "owner": proposal.owner,
                "on_crash": proposal.on_crash,
                "starts": starts + 1,
            }
        return common | {
            "phase": "asked" if isinstance(proposal, Question) else "done",
            "reply": proposal.model_dump_json(),
        }

    def _lease_end(self) -> Any:
        return DatabaseClock() + self._lease_seconds


def _after_crash(row: Row[Any], proposal: Claim | Reply) -> Claim | Reply:
    if isinstance(proposal, Claim):
        proposal = KEEPS_CRASHING if row.starts >= MAX_STARTS else replace(proposal, first=False)
    # To say that the call failed or was cancelled would hide an effect that it may have had.
    # A repeat is safe only if both releases of the tool say so.
    repeats = isinstance(proposal, Claim) and row.on_crash == proposal.on_crash == "repeatable"
    return proposal if repeats or row.on_crash == "rolls_back" else LOST


def _row(call_id: str) -> Any:
    return update(ledger).where(ledger.c.call_id == call_id)


def _emptied(reply: Reply) -> str:
    """Without the user's data, but still a true answer if the call is delivered again."""
    if isinstance(reply, Question):
        return Question(why=reply.why, approvals=reply.approvals).model_dump_json()
    if reply.error is None:
        return Outcome(
            content="This call ran, and succeeded. Its result is no longer kept."
        ).model_dump_json()
    what = "may or may not have taken effect" if reply.error == "outcome_unknown" else "ended with this error"
    message = f"This call {what}. The details are no longer kept."
    return Outcome.failure(reply.error, message, fault=reply.fault).model_dump_json()


async def _kept(connection: AsyncConnection, outcome: Reply) -> Any:
    text = outcome.model_dump_json()
    file = connection.engine.url.database if connection.dialect.name == "sqlite" else None
    # SQLite writes it twice. Without room, the result is still sent, and only a repeat gets less.
    if file and len(text) > _LARGE_CHARACTERS and not has_room(file, 2 * len(text.encode())):
        return _emptied(outcome)
    whole = await long_replies.put(connection, text)
    return case((ledger.c.emptied, _emptied(outcome)), else_=whole)


async def _reply_of(connection: AsyncConnection, row: Row[Any]) -> Reply:
    return _REPLY.validate_json(await long_replies.get(connection, row.reply))


async def _read(connection: AsyncConnection, call_id: str) -> Row[Any]:
    lapsed = (ledger.c.lease_until < DatabaseClock()).label("lapsed")
    return (await connection.execute(select(ledger, lapsed).where(ledger.c.call_id == call_id))).one()
