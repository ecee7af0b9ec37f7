"""`python -m benchmarks.methods LABELS...` prints the tables of docs/methods.md and draws its plot."""

import hashlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import cv2
import typer

from benchmarks.methods_speed import print_speed
from models.loader import SHIPPED
from node.batch.evaluate.labels import read_labels
from training.run import TrainingRun

Part = StrEnum("Part", ["methods", "speed", "tiles", "classifiers", "readings"])
CACHE = Path(".cache/methods")


def main(
    labels: Annotated[list[Path], typer.Argument(help="Those of the training. The first one is scored.")],
    part: Annotated[list[Part] | None, typer.Option(help="Only this part; may be repeated.")] = None,
    plot: Path = Path("docs/methods-froc.png"),
    cache: Annotated[Path, typer.Option(help="Results by model hash; empty it when code changes.")] = CACHE,
) -> None:
    # Workers import this module again, and scikit-learn must not count toward their memory.
    from benchmarks.methods_compared import print_comparison
    from benchmarks.methods_papers import print_classifiers, print_tile_accuracy
    from benchmarks.methods_readings import print_readings
    from training.every_model import training_labels

    cv2.setNumThreads(1)
    train, test = read_labels(labels[0], "train"), read_labels(labels[0], "test")
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in labels)).hexdigest()
    run = TrainingRun(output=SHIPPED, checkpoints=cache / digest[:12])
    printers = {
        Part.methods: lambda: print_comparison(test, plot, run),
        Part.speed: print_speed,
        Part.tiles: lambda: print_tile_accuracy(test),
        Part.classifiers: lambda: print_classifiers(training_labels(labels, "train"), test, run),
        Part.readings: lambda: print_readings(train, run),
    }
    for each in part or Part:
        printers[each]()


if __name__ == "__main__":
    typer.run(main)
