"""Create the tables of accounts, tenants' settings, usage, approvals, the audit and feedback."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "accounts",
        *_keys("key"),
        sa.Column("suspended", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("tokens_per_day", sa.BigInteger),
        sa.Column("erased_day", sa.Text),
        sa.Column("erased_tokens", sa.BigInteger),
        sa.Column("erasing", sa.Text),
    )
    op.create_table("tenancy", *_optional("claim", "default_tenant"))
    op.create_table(
        "usage",
        *_keys("tenant", "user_id", "day", "agent", "model"),
        sa.Column("shard", sa.Integer, primary_key=True),
        *_required(sa.BigInteger, "input_tokens", "output_tokens", "unpriced_tokens"),
        *_required(sa.Double, "cost"),
    )
    op.create_table(
        "approvals",
        *_keys("id"),
        *_required(sa.Text, "tenant", "user_id", "thread_id", "approver", "tool", "arguments", "question"),
        *_required(sa.Double, "requested_at", "expires_at", "changed_at"),
        *_required(sa.Text, "status"),
        *_required(sa.Boolean, "waiting"),
        *_optional("decided_by"),
    )
    op.create_index(
        "approvals_by_approver", "approvals", ["tenant", "approver", "waiting", "changed_at", "id"]
    )
    op.create_index("approvals_by_user", "approvals", ["user_id", "approver", "waiting", "changed_at", "id"])
    op.create_table(
        "audit",
        *_keys("id"),
        *_required(sa.Text, "tenant", "user_id", "tool", "outcome"),
        *_required(sa.Double, "at"),
        *_optional("thread_id", "agent", "arguments", "numbers", "decided_by", "about"),
    )
    op.create_index("audit_by_time", "audit", ["tenant", "at", "id"])
    op.create_index("audit_by_user", "audit", ["user_id", "tenant", "at", "id"])
    op.create_index("audit_by_tool", "audit", ["tenant", "tool", "at", "id"])
    about = sa.text("about IS NOT NULL")
    op.create_index("audit_by_about", "audit", ["about"], postgresql_where=about, sqlite_where=about)
    decided = sa.text("decided_by IS NOT NULL")
    for table in ("approvals", "audit"):
        op.create_index(f"{table}_by_thread", table, ["user_id", "thread_id"])
        op.create_index(
            f"{table}_by_decider", table, ["decided_by"], postgresql_where=decided, sqlite_where=decided
        )
    op.create_table(
        "feedback",
        *_keys("user_id", "thread_id", "message_id"),
        *_required(sa.Text, "tenant", "agent"),
        *_optional("rating", "comment"),
        *_required(sa.Double, "at"),
    )
    op.create_index("feedback_by_time", "feedback", ["tenant", "at", "message_id"])
    op.create_index("feedback_by_rating", "feedback", ["tenant", "rating", "at", "message_id"])


def _keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]


def _required(type_: type[sa.types.TypeEngine[Any]], *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, type_, nullable=False) for name in names]


def _optional(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text) for name in names]
