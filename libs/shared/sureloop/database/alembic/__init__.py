"""Alembic's environment, for every line of revisions."""
