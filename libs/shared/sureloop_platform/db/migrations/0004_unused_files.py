"""Let the files of a run that was refused expire."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("objects", sa.Column("review_at", sa.Double))
    rows = sa.text("review_at IS NOT NULL")
    op.create_index("objects_by_review", "objects", ["review_at"], postgresql_where=rows, sqlite_where=rows)
    # Those that were left in the folders of threads that never began.
    op.execute(
        sa.text(
            "UPDATE objects SET review_at = :at WHERE folder IS NOT NULL AND state = 'kept' AND NOT EXISTS "
            "(SELECT 1 FROM entries WHERE entries.thread = substr(objects.folder, 1, 32) AND turn > 0)"
        ).bindparams(at=time.time() + 86_400)
    )
