"""Runs the migrations in the transaction that `service.storage.schema` passes in."""

from alembic import context

from wordgraft.service.storage.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table="wordgraft_revision",
    render_as_batch=True,  # SQLite alters a table by copying it
)
context.run_migrations()
