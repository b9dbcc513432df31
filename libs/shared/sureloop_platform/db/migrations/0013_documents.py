"""Keep a document's text with its file."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("files", sa.Column("document", sa.Text))
    op.add_column("files", sa.Column("pages", sa.LargeBinary))
