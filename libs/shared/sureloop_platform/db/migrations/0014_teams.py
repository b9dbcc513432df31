"""Create the queue for staff, and the table of sub-agents' writes."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "handovers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("tenant", sa.Text, nullable=False),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("thread_id", sa.Text, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("handed_at", sa.Double, nullable=False),
        sa.Column("changed_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("awaits_reply", sa.Boolean, nullable=False),
        sa.Column("is_open", sa.Boolean, nullable=False),
    )
    op.create_index("handovers_by_tenant", "handovers", ["tenant", "is_open", "handed_at", "id"])
    op.create_index("handovers_by_thread", "handovers", ["user_id", "thread_id"])
    op.create_table(
        "child_effects",
        sa.Column("family", sa.Text, primary_key=True),
        sa.Column("effect_key", sa.Text, primary_key=True),
        sa.Column("thread", sa.Text, nullable=False),
    )
    op.create_index("child_effects_by_thread", "child_effects", ["thread"])
