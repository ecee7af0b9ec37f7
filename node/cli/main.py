"""Puts the commands together, and turns an error that is meant for users into a message."""

import sys

import typer

from models.loader import ModelError
from node import RESEARCH_USE
from node.cli import analyze, evaluate
from node.errors import NodeError

app = typer.Typer(
    help=f"Finds microcalcification clusters in mammograms that arrive over DICOM. {RESEARCH_USE}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # its tracebacks print local values, which may name a patient
)
for command in (analyze.analyze, evaluate.evaluate):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="mammonode")
    except (NodeError, ModelError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
