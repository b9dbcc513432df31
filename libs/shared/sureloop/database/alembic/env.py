"""Alembic runs this for every line of revisions, on the connection that `sureloop.database.migrate` gives."""

from alembic import context

given = context.config.attributes
# With a long toolset name, the name of the table's primary key would be too long for PostgreSQL.
keyed = len(given["version_table"]) < 60
context.configure(
    connection=given["connection"], version_table=given["version_table"], version_table_pk=keyed
)
context.run_migrations()
