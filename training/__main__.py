"""`python -m training LABELS...` makes every model. See docs/training.md."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from models.loader import ModelError
from node.errors import NodeError
from pipeline.names import MethodName

ModelName = StrEnum("ModelName", ["anatomy", *map(str, MethodName)])  # type: ignore[misc]
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def train(
    labels: Annotated[list[Path], typer.Argument(help="Labels files, of whole images and of crops.")],
    out: Annotated[Path, typer.Option(help="The folder for the models.")] = Path("trained-models"),
    model: Annotated[
        list[ModelName] | None, typer.Option(help="Train only this one; may be repeated.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="By default `train`, and images without a split.")] = None,
    effort: Annotated[
        float, typer.Option(min=0.001, max=100, help="Scales the work; 1 made the shipped models.")
    ] = 1.0,
    seed: Annotated[int, typer.Option(min=0, help="Decides every random choice.")] = 0,
) -> None:
    """Train the models on labelled images. After an interruption, the same command resumes."""
    from training.every_model import train_models, training_labels

    names = [str(name) for name in ModelName if not model or name in model]
    left = train_models(training_labels(labels, split), names, out, seed=seed, effort=effort)
    for name in names:
        print(f"{name}: " + (f"NOT trained, as it {left[name]}" if name in left else "trained"))
    if len(left) == len(names):
        raise typer.Exit(1)
    print(f"{out} holds a full set of models: what was not trained is the shipped or an earlier one.")
    print(f"Score them with `mammonode evaluate --models {out}` before `[analysis] models_dir` names them.")
    raise typer.Exit(1 if model and left else 0)


if __name__ == "__main__":
    try:
        app(prog_name="python -m training")
    except (NodeError, ModelError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
