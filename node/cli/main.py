"""Puts the commands together, and turns an error that is meant for users into a message."""

import os
import sys
from collections.abc import Callable

import typer

from models.loader import ModelError
from node import RESEARCH_USE
from node.cli import (
    accounts,
    analyze,
    audit,
    backup,
    check,
    cluster,
    corrections,
    evaluate,
    jobs,
    labels,
    operate,
    pull,
    serve,
)
from node.cli.demo.command import demo
from node.errors import NodeError

app = typer.Typer(
    help=f"Finds microcalcification clusters in mammograms that arrive over DICOM. {RESEARCH_USE}",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts faster, and leaves square brackets alone
    pretty_exceptions_enable=False,  # its tracebacks print local values, which may name a patient
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    serve.serve,
    check.check,
    check.health,
    jobs.jobs,
    pull.pull,
    *operate.COMMANDS,
    *corrections.COMMANDS,
    analyze.analyze,
    evaluate.evaluate,
    labels.labels,
    backup.backup,
    backup.restore,
    backup.move_to_postgres,
    cluster.scheduler,
    cluster.worker,
)
for command in _COMMANDS:
    app.command()(command)
app.add_typer(audit.app, name="audit")
app.add_typer(accounts.users_app, name="users")
app.add_typer(accounts.tokens_app, name="tokens")


def main() -> None:
    os.umask(0o077)  # nearly all that it writes is about a patient
    try:
        app(prog_name="mammonode")
    except (NodeError, ModelError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        from sqlalchemy.exc import DBAPIError  # slow to import, and most commands have by now

        from node.state.database.base import outage_cause

        if not isinstance(error, DBAPIError):
            raise
        print(f"Error: Cannot use the database: {outage_cause(error)}", file=sys.stderr)
        sys.exit(2)
