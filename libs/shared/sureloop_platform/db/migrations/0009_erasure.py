"""Add what erasing a user needs, and the index for retention."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("accounts", sa.Column("erasures", sa.Integer, nullable=False, server_default="0"))
    op.add_column("accounts", sa.Column("erasing_tenant", sa.Text))
    op.add_column("accounts", sa.Column("erasing_since", sa.Double))
    op.add_column("accounts", sa.Column("erasing_due_at", sa.Double))
    op.add_column("accounts", sa.Column("erasing_waits_for", sa.Text))
    _partial_index("accounts_by_due", "accounts", ["erasing_due_at"], "erasing_due_at IS NOT NULL")
    op.create_table("erasing_toolsets", *_keys("toolset"))
    op.create_table(
        "erasure_calls",
        *_keys("account", "toolset"),
        sa.Column("call_id", sa.Text, nullable=False),
        sa.Column("done", sa.Boolean, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
    )
    op.create_table(
        "deciders", *_keys("user_id", "thread_id", "decider"), sa.Column("at", sa.Double, nullable=False)
    )
    op.create_index("deciders_by_decider", "deciders", ["decider"])
    op.create_index("files_by_user", "files", ["user_id", "id"])
    _partial_index("threads_at_rest", "threads", ["updated_at", "key"], "due_at IS NULL AND NOT deleted")


def _keys(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, primary_key=True) for name in names]


def _partial_index(name: str, table: str, columns: list[str], rows: str) -> None:
    op.create_index(name, table, columns, postgresql_where=sa.text(rows), sqlite_where=sa.text(rows))
