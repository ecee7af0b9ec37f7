"""Trains the models one after another into one folder, and picks up where an earlier run stopped."""

import hashlib
import shutil
import sys
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from models.loader import SHIPPED, load_model, save_model
from node import VERSION
from node.batch.evaluate.labels import LabelledImage, LabelsError, read_labels
from node.errors import NodeError
from node.terminal.text import printable
from pipeline.anatomy import require_breast
from pipeline.records import NotAnalyzableError
from training.run import CannotTrainError, TrainingRun

_FAULTS_SHOWN = 10


def training_images(labels: Path, split: str | None) -> list[LabelledImage]:
    """Unless a split is named, no image that is set aside in another split than `train` is taken."""
    if split is not None:
        return read_labels(labels, split)
    images = [image for image in read_labels(labels) if image.split in (None, "train")]
    if not images:
        raise LabelsError(f"{labels} has no image in the split `train`; name another with --split")
    return images


def train_models(
    images: list[LabelledImage], names: list[str], out: Path, *, seed: int, effort: float
) -> dict[str, str]:
    """Returns the reason for each model that could not be trained."""
    if out.resolve() == SHIPPED.resolve():
        raise NodeError("--out is the folder of the shipped models; train into another and copy them over")
    trainers = {name: _trainer(name) for name in names}
    checkpoints = out / "checkpoints" / _fingerprint(images, seed, effort)
    checkpoints.mkdir(parents=True, exist_ok=True)
    run = TrainingRun(output=out, checkpoints=checkpoints, seed=seed, effort=effort)
    run.stage("checked", partial(_check_images, images, run))
    left = {}
    for name, trainer in trainers.items():
        try:
            _train_once(name, trainer, images, run)
        except CannotTrainError as error:
            left[name] = str(error)
            print(f"{name}: left out, as it {error}", file=sys.stderr)
    if len(left) < len(names):
        for manifest in SHIPPED.glob("*.json"):
            if not (out / manifest.name).exists():
                save_model(manifest.stem, load_model(manifest.stem), out)
    return left


def _trainer(name: str) -> ModuleType:
    try:
        return import_module(f"training.{name.replace('-', '_')}")
    except ModuleNotFoundError as error:
        raise NodeError(f"Training needs {error.name}: pip install 'mammonode[training]'") from error


def _train_once(name: str, trainer: ModuleType, images: list[LabelledImage], run: TrainingRun) -> None:
    # The methods learn inside the outlines that the anatomy model draws, so another one starts them afresh.
    basis = "" if name == "anatomy" else "-" + run.model("anatomy").digest[:12]
    folder = run.checkpoints / (name + basis)
    finished = folder.with_suffix(".finished")
    is_there = (run.output / f"{name}.json").exists()
    if finished.exists() and is_there and finished.read_text() == run.model(name).digest:
        print(f"{name}: finished by an earlier run", file=sys.stderr)
        return
    print(f"{name}: {'resuming' if folder.exists() else 'starting'} on {len(images)} images", file=sys.stderr)
    trainer.train(images, replace(run, checkpoints=folder))
    finished.write_text(run.model(name).digest)
    shutil.rmtree(folder, ignore_errors=True)  # large, and full of patients' pixels


def _fingerprint(images: list[LabelledImage], seed: int, effort: float) -> str:
    """Other labels, files or options never resume from these checkpoints."""
    digest = hashlib.sha256(repr((VERSION, seed, effort)).encode())
    for image in images:
        stat = image.path.stat() if image.path.is_file() else None
        digest.update(
            repr((image.model_dump_json(exclude={"path"}), stat and (stat.st_size, stat.st_mtime))).encode()
        )
    return digest.hexdigest()[:12]


def _check_images(images: list[LabelledImage], run: TrainingRun) -> None:
    """Now, and not an hour into the training."""
    anatomy, faults = load_model("anatomy"), []
    for image in run.track(images, "Checking images"):
        try:
            require_breast(image.load(), anatomy)
        except (NodeError, NotAnalyzableError) as error:
            faults.append(printable(f"{image.file}: {error}"))
    if faults:
        raise LabelsError(
            "\n  ".join([f"{len(faults)} of the images cannot be used:", *faults[:_FAULTS_SHOWN]])
        )
