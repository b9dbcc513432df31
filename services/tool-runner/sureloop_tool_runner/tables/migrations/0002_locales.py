"""Keep each table's locale, so that its numbers do not change when its owner's language does."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("tables_saved", sa.Column("locale", sa.Text))
