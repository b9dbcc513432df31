"""Give threads the columns that lists and searches need, and bring their states to format 2."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_TEXTS = {"title": "", "agent": "", "status": "completed"}
_FLAGS = ("deleted", "awaits_approval", "has_unknown_calls")


def upgrade() -> None:
    for name, default in _TEXTS.items():
        op.add_column("threads", sa.Column(name, sa.Text, nullable=False, server_default=default))
    for name in _FLAGS:
        op.add_column("threads", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    threads = sa.table("threads", *map(sa.column, ("key", "state", "due_at", *_TEXTS, *_FLAGS)))
    page = sa.select(threads.c.key, threads.c.state).order_by(threads.c.key).limit(500)
    connection, after = op.get_bind(), ""
    while rows := connection.execute(page.where(threads.c.key > after)).all():
        after = rows[-1].key
        converted = {key: _converted(state) for key, state in rows}
        damaged = [key for key, values in converted.items() if not values]
        connection.execute(threads.update().where(threads.c.key.in_(damaged)).values(due_at=0))
        if changed := [{"which": key, **values} for key, values in converted.items() if values]:
            connection.execute(threads.update().where(threads.c.key == sa.bindparam("which")), changed)


def _converted(stored: str) -> dict[str, Any] | None:
    """None for a damaged state, which a sweeper then rebuilds from its log."""
    try:
        state = json.loads(stored)
        state.pop("has_stored_results", None)
        turn, deleted = state.get("turn"), state["deleting"] or not state["turns"]
        ended = state.get("last", {"status": "completed"})["status"]
        return {
            "state": json.dumps(
                state | {"v": 2, "said": state["turns"]}, ensure_ascii=False, separators=(",", ":")
            ),
            "title": "" if deleted else state["title"],
            "agent": state["agent"],
            "status": ended if not turn else "running" if "running_since" in turn else "waiting",
            "deleted": deleted,
            "awaits_approval": bool(turn) and any(call["phase"]["kind"] == "asked" for call in turn["calls"]),
            "has_unknown_calls": bool(state["doubts"]),
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
