"""How a row that comes with an append meets one that has its key already."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Table, case
from sqlalchemy.dialects import postgresql, sqlite

from sureloop_platform.db.tables import approvals, audit, child_effects, triggered, usage

# Each row has every column, and no two rows of a table have the same key.
Records = Mapping[Table, Sequence[Mapping[str, Any]]]


def upsert(insert: postgresql.Insert | sqlite.Insert, table: Table) -> postgresql.Insert | sqlite.Insert:
    if table in (triggered, child_effects):
        # The clash fails the whole append, so two threads cannot take one event, or one write, at once.
        return insert
    old, new = table.c, insert.excluded
    changes: dict[str, Any] = {it.name: new[it.name] for it in table.c if not it.primary_key}
    if table is usage:
        changes = {name: old[name] + new[name] for name in changes}
    elif table is approvals:
        del changes["requested_at"]
    elif table is audit:
        # A late result brings only the outcome.
        kept = ("arguments", "numbers", "decided_by")
        changes = {name: case((new.arguments.is_(None), old[name]), else_=new[name]) for name in kept}
        changes["outcome"] = new.outcome
    return insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=changes)
