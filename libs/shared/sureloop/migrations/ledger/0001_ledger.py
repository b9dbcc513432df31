"""Create the ledger of calls that have effects."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sureloop_ledger",
        sa.Column("call_id", sa.String(64), primary_key=True),
        sa.Column("tool", sa.String(200), nullable=False),
        sa.Column("phase", sa.String(16), nullable=False),
        sa.Column("on_crash", sa.String(16), nullable=False),
        sa.Column("owner", sa.String(64), nullable=False),
        sa.Column("lease_until", sa.Double, nullable=False, index=True),
        sa.Column("starts", sa.Integer, nullable=False),
        sa.Column("reply", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
    )
