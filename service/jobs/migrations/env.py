"""Alembic runs this with the connection of `Database`, which holds the lock and commits."""

from alembic import context

from service.jobs.tables import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
