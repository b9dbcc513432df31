"""Create the thread log, agent versions and profiles."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "threads",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("thread_id", sa.Text, nullable=False),
        sa.Column("head", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempt_id", sa.Text),
        sa.Column("due_at", sa.Double),
        sa.Column("updated_at", sa.Double, nullable=False),
    )
    op.create_index("threads_by_user", "threads", ["user_id", "updated_at"])
    _partial_index("threads_by_due", "threads", ["due_at"], "due_at IS NOT NULL", unique=False)
    op.create_table(
        "entries",
        sa.Column("thread", sa.Text, primary_key=True),
        sa.Column("seq", sa.Integer, primary_key=True),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("opens_run", sa.Text),
        sa.Column("message_id", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_index("entries_by_turn", "entries", ["thread", "turn", "seq"])
    _partial_index("entries_by_run", "entries", ["thread", "opens_run"], "opens_run IS NOT NULL")
    _partial_index("entries_by_message", "entries", ["thread", "message_id"], "message_id IS NOT NULL")
    op.create_table(
        "agent_versions",
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "profiles",
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text),
        sa.Column("timezone", sa.Text),
        sa.Column("locale", sa.Text),
    )


def _partial_index(name: str, table: str, columns: list[str], where: str, unique: bool = True) -> None:
    rows = sa.text(where)
    op.create_index(name, table, columns, unique=unique, postgresql_where=rows, sqlite_where=rows)
