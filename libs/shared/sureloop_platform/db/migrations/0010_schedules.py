"""Create the table of schedules."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "schedules",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("thread_id", sa.Text),
        sa.Column("epoch", sa.Integer),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("by_model", sa.Boolean, nullable=False),
        sa.Column("cron", sa.Text),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("next_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    op.create_index("schedules_by_user", "schedules", ["user_id", "created_at", "id"])
    unpaused = sa.text("due_at IS NOT NULL")
    op.create_index(
        "schedules_by_due", "schedules", ["due_at"], postgresql_where=unpaused, sqlite_where=unpaused
    )
