"""Create the two tables that hold every user's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("tables_owners", sa.Column("user_id", sa.Text, primary_key=True))
    op.create_table(
        "tables_saved",
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("name_key", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("columns_json", sa.Text, nullable=False),
        sa.Column("row_count", sa.Integer, nullable=False),
        sa.Column("rows_json", sa.Text, nullable=False),
    )
