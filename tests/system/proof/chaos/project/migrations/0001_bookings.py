"""Create the table of bookings."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade():
    # Without a key, so that a second booking for one call would be stored and seen.
    op.create_table("bookings", sa.Column("call_id", sa.Text, nullable=False))
