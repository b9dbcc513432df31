"""The statements that every run needs, compiled once."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from sqlalchemy import (
    ARRAY,
    ClauseElement,
    Column,
    ColumnElement,
    Double,
    Integer,
    LargeBinary,
    Table,
    Text,
    any_,
    bindparam,
    case,
    cast,
    exists,
    func,
    literal,
    select,
    union_all,
)
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.statements import DatabaseClock, Statement
from sureloop_platform.db.tables import entries, threads, triggered
from sureloop_platform.db.upserts import upsert
from sureloop_platform.users.accounts import not_erased_since

ENTRY_COLUMNS = [column for column in entries.c if column.name != "thread"]

_OF_THREAD = entries.c.thread == bindparam("key")
_IN_TURNS = entries.c.turn.between(bindparam("first"), bindparam("last"))
_IS_AFTER = entries.c.seq > bindparam("seq")
_LIMIT = bindparam("limit", type_=Integer)


def _advance_head(is_sqlite: bool) -> Any:
    """The only lock there is: the row changes only if its head is the one that was read."""
    values = [bindparam(f"new_{column.name}", type_=column.type) for column in threads.c]
    in_time = DatabaseClock() < bindparam("not_after", type_=Double)
    old_head = bindparam("old_head", type_=Integer)
    # A worker may remember a thread that a restored database never had.
    follows = (old_head == 0) | exists().where(threads.c.key == values[0])
    admitted = not_erased_since(bindparam("account", type_=Text), bindparam("erasures", type_=Integer))
    insert = (sqlite if is_sqlite else postgresql).insert(threads)
    statement = insert.from_select(threads.c.keys(), select(*values).where(in_time, follows, admitted))
    changing = [column.name for column in threads.c if not column.primary_key]
    return statement.on_conflict_do_update(
        index_elements=[threads.c.key],
        set_={name: statement.excluded[name] for name in changing},
        where=(threads.c.head == old_head) & in_time,
    ).returning(threads.c.key)


def _append_at_once(tables: tuple[Table, ...]) -> ClauseElement:
    """One statement, not a transaction: a worker that freezes half way must hold no row lock."""
    advanced = _advance_head(False).cte("advanced")

    def arrays(table: Table, columns: Iterable[Column[Any]]) -> list[Any]:
        return [func.unnest(bindparam(array_name(table, c), type_=ARRAY(c.type))) for c in columns]

    rows = select(advanced.c.key, *arrays(entries, ENTRY_COLUMNS))
    statement = entries.insert().from_select(entries.c.keys(), rows).returning(entries.c.seq)
    for table in tables:
        records = select(*arrays(table, table.c)).select_from(advanced)
        insert = postgresql.insert(table).from_select(table.c.keys(), records)
        statement = statement.add_cte(upsert(insert, table).cte(f"into_{table.name}"))
    return statement


@cache
def array_name(table: Table, column: Column[Any]) -> str:
    return f"all_{table.name}_{column.name}"


@cache
def append_at_once(tables: tuple[Table, ...]) -> Statement:
    """For PostgreSQL. It writes rows of these tables too."""
    return Statement(lambda _: _append_at_once(tables))


@cache
def upsert_into(table: Table) -> Statement:
    """For SQLite."""
    return Statement(lambda _: upsert(sqlite.insert(table), table))


def _select_head(is_sqlite: bool) -> ClauseElement:
    always = select(literal(1)).subquery()
    thread = always.outerjoin(threads, threads.c.key == bindparam("key"))
    logged = select(func.max(entries.c.seq)).where(entries.c.thread == bindparam("key")).scalar_subquery()
    # A row may be missing, or behind its log. An erasure may have taken the log's last entries.
    seq = (func.max if is_sqlite else func.greatest)(
        func.coalesce(threads.c.head, 0), func.coalesce(logged, 0)
    )
    return select(threads.c.state, seq, threads.c.due_at, DatabaseClock()).select_from(thread)


def _select_known(is_sqlite: bool) -> ClauseElement:
    found = select(entries.c.message_id, entries.c.turn).where(entries.c.thread == bindparam("key"))
    listed = (
        entries.c.message_id.in_(select(func.json_each(bindparam("ids")).table_valued("value").c.value))
        if is_sqlite
        else entries.c.message_id == any_(bindparam("ids", type_=ARRAY(Text)))
    )
    return union_all(found.where(entries.c.opens_run == bindparam("run_id")), found.where(listed))


def body_size(is_sqlite: bool) -> ColumnElement[int]:
    return func.length(cast(entries.c.body, LargeBinary)) if is_sqlite else func.octet_length(entries.c.body)


def _select_sizes(is_sqlite: bool) -> ClauseElement:
    sizes = select(entries.c.turn, func.sum(body_size(is_sqlite)))
    return sizes.where(_OF_THREAD, _IN_TURNS).group_by(entries.c.turn)


def _select_following(is_sqlite: bool) -> ClauseElement:
    size = body_size(is_sqlite).label("size")
    rows = select(entries.c.seq, size).where(_OF_THREAD, _IS_AFTER).order_by(entries.c.seq).limit(_LIMIT)
    sized = rows.subquery()
    total = func.sum(sized.c.size).over(order_by=sized.c.seq).label("total")
    summed = select(sized, total).subquery()
    fitting = summed.c.total - summed.c.size < bindparam("bytes", type_=Integer)
    query = select(entries.c.body, summed.c.total).join_from(summed, entries, entries.c.seq == summed.c.seq)
    return query.where(_OF_THREAD, fitting).order_by(summed.c.seq)


def _select_entries(
    condition: ColumnElement[bool], *order: Any, limited: bool = False, app_data: Any = None
) -> Statement:
    query = select(entries.c.body, app_data).where(_OF_THREAD, condition).order_by(*order)
    return Statement(lambda _: query.limit(_LIMIT) if limited else query)


ADVANCE_HEAD = Statement(_advance_head)
INSERT_ENTRY = Statement(lambda _: entries.insert())
HEAD, KNOWN = Statement(_select_head), Statement(_select_known)
OVERDUE = Statement(
    lambda _: (
        select(threads.c.user_id, threads.c.thread_id)
        .where(threads.c.due_at <= bindparam("now"))
        .order_by(threads.c.due_at)
        .limit(bindparam("limit", type_=Integer))
    )
)
TRIGGERED = Statement(lambda _: select(triggered.c.thread).filter_by(run_id=bindparam("run_id")))
OPENING = _select_entries(entries.c.opens_run == bindparam("id"))
MESSAGE = _select_entries(entries.c.message_id == bindparam("id"), entries.c.seq.desc(), limited=True)
AFTER = _select_entries(_IS_AFTER, entries.c.seq, limited=True, app_data=entries.c.app_data)
TURNS = _select_entries(
    _IN_TURNS,
    entries.c.turn,
    entries.c.seq,
    app_data=case((entries.c.opens_run == bindparam("run_id"), entries.c.app_data)),
)
SIZES, FOLLOWING = Statement(_select_sizes), Statement(_select_following)
