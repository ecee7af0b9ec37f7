"""Puts the commands together, and turns an error that is meant for users into a message."""

import os
import sys

import typer

from models.loader import ModelError
from node import RESEARCH_USE
from node.cli import analyze, check, evaluate, jobs, pull, serve
from node.errors import NodeError

app = typer.Typer(
    help=f"Finds microcalcification clusters in mammograms that arrive over DICOM. {RESEARCH_USE}",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # plain help starts faster, and leaves square brackets alone
    pretty_exceptions_enable=False,  # its tracebacks print local values, which may name a patient
)
for command in (serve.serve, check.check, jobs.jobs, pull.pull, analyze.analyze, evaluate.evaluate):
    app.command()(command)


def main() -> None:
    os.umask(0o077)  # nearly all that it writes is about a patient
    try:
        app(prog_name="mammonode")
    except (NodeError, ModelError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
