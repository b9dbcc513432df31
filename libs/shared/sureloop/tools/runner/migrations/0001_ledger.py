"""Create the ledger of calls that have effects."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

# MySQL commits each statement, so after a crash this revision may find part of itself done.
_MYSQL_TABLES = (
    """sureloop_ledger (
        call_id VARCHAR(64) PRIMARY KEY,
        tool VARCHAR(200) NOT NULL,
        phase VARCHAR(16) NOT NULL,
        on_crash VARCHAR(16) NOT NULL,
        owner VARCHAR(64) NOT NULL,
        lease_until DOUBLE NOT NULL,
        starts INTEGER NOT NULL,
        reply MEDIUMTEXT,
        created_at DOUBLE NOT NULL,
        INDEX ix_sureloop_ledger_lease_until (lease_until)
    )""",
    """sureloop_ledger_parts (
        reply_id VARCHAR(64),
        position INTEGER,
        text MEDIUMTEXT NOT NULL,
        created_at DOUBLE NOT NULL,
        PRIMARY KEY (reply_id, position),
        INDEX ix_sureloop_ledger_parts_created_at (created_at)
    )""",
)


def upgrade() -> None:
    if op.get_bind().dialect.name == "mysql":
        for table in _MYSQL_TABLES:
            op.execute(f"CREATE TABLE IF NOT EXISTS {table} ENGINE InnoDB COLLATE utf8mb4_0900_bin")
        return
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
