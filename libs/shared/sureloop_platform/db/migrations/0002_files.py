"""Create storage's files, objects and folders."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "folders",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("erased", sa.Boolean, nullable=False),
    )
    op.create_table(
        "objects",
        sa.Column("path", sa.Text, primary_key=True),
        sa.Column("folder", sa.Text),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("due_at", sa.Double),
    )
    op.create_index("objects_by_folder", "objects", ["folder", "sha256"])
    due = sa.text("due_at IS NOT NULL")
    op.create_index("objects_by_due", "objects", ["due_at"], postgresql_where=due, sqlite_where=due)
    op.create_table(
        "files",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("user_id", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("mime_type", sa.Text, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("width", sa.Integer),
        sa.Column("height", sa.Integer),
    )
    op.create_index("files_by_path", "files", ["path"])
