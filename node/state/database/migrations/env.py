"""Runs the migrations inside the caller's transaction, so a failed one leaves nothing behind."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
