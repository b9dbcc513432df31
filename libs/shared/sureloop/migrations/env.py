"""Alembic runs this for every line of revisions, on the connection that `sureloop.migrate` gives."""

from alembic import context

given = context.config.attributes
context.configure(connection=given["connection"], version_table=given["version_table"])
context.run_migrations()
