"""Let a call's row outlast its result."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # MySQL commits each statement, so after a crash this revision may find part of itself done.
    found = sa.inspect(op.get_bind())
    if "emptied" not in {column["name"] for column in found.get_columns("sureloop_ledger")}:
        column = sa.Column("emptied", sa.Boolean, nullable=False, server_default=sa.false())
        op.add_column("sureloop_ledger", column)
    if "sureloop_ledger_to_empty" not in {index["name"] for index in found.get_indexes("sureloop_ledger")}:
        op.create_index("sureloop_ledger_to_empty", "sureloop_ledger", ["emptied", "lease_until"])
