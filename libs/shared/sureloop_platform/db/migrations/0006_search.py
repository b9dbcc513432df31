"""Let threads be archived and searched, and let an edited message keep its id."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("archived", "indexed"):
        op.add_column("threads", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("CREATE INDEX threads_to_index ON threads (user_id) WHERE NOT indexed")
    op.drop_index("entries_by_message", "entries")
    op.execute("CREATE INDEX entries_by_message ON entries (thread, message_id) WHERE message_id IS NOT NULL")
    if op.get_bind().dialect.name == "sqlite":
        op.execute("CREATE VIRTUAL TABLE search USING fts5(thread, terms, tokenize = ascii, detail = column)")
    else:
        op.execute("CREATE TABLE search (thread text PRIMARY KEY, terms tsvector NOT NULL)")
        # Without a pending list, which every search would have to scan.
        op.execute("CREATE INDEX search_by_terms ON search USING gin (terms) WITH (fastupdate = off)")
