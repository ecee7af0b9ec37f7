"""Trains the models one after another into one folder, and picks up where an earlier run stopped."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from models.loader import SHIPPED, load_model, save_model
from node import VERSION
from node.batch.evaluate.labels import (
    LabelledCrop,
    LabelledFile,
    LabelledImage,
    Labels,
    LabelsError,
    read_entries,
)
from node.errors import NodeError
from node.terminal.text import printable
from pipeline.anatomy import require_breast
from pipeline.records import Mammogram, NotAnalyzableError
from training.run import CannotTrainError, TrainingRun

_FAULTS_SHOWN = 10


def training_labels(files: Sequence[Path], split: str | None) -> Labels:
    """Unless a split is named, nothing that is set aside in another split than `train` is taken."""
    entries = [entry for file in files for entry in read_entries(file)]
    _refuse_overlaps(entries)
    splits = (None, "train") if split is None else (split,)
    labels = Labels.of([entry for entry in entries if entry.split in splits])
    if not labels.images:
        raise LabelsError(f"No whole image is in the split `{splits[-1]}`; name another with --split")
    return labels


def _refuse_overlaps(entries: Sequence[LabelledFile]) -> None:
    """What each labels file is checked for must also hold between them."""
    paths: set[Path] = set()
    splits: dict[tuple[str, str], str | None] = {}
    for entry in entries:
        if entry.path.resolve() in paths:
            raise LabelsError(printable(f"{entry.file} is listed twice"))
        paths.add(entry.path.resolve())
        if splits.setdefault(entry.patient_key, entry.split) != entry.split:
            raise LabelsError(printable(f"The patient of {entry.file} is in another split in another file"))


def train_models(labels: Labels, names: list[str], out: Path, *, seed: int, effort: float) -> dict[str, str]:
    """Returns the reason for each model that could not be trained."""
    if out.resolve() == SHIPPED.resolve():
        raise NodeError("--out is the folder of the shipped models; train into another and copy them over")
    trainers = {name: _trainer(name) for name in names}
    checkpoints = out / "checkpoints" / _fingerprint(labels, seed, effort)
    checkpoints.mkdir(parents=True, exist_ok=True)
    run = TrainingRun(output=out, checkpoints=checkpoints, seed=seed, effort=effort)
    run.stage("checked", partial(_check_files, labels, run))
    left = {}
    for name, trainer in trainers.items():
        try:
            _train_once(name, trainer, labels, run)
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


def _train_once(name: str, trainer: ModuleType, labels: Labels, run: TrainingRun) -> None:
    # The methods learn inside the outlines that the anatomy model draws, so another one starts them afresh.
    basis = "" if name == "anatomy" else "-" + run.model("anatomy").digest[:12]
    folder = run.checkpoints / (name + basis)
    finished = folder.with_suffix(".finished")
    is_there = (run.output / f"{name}.json").exists()
    if finished.exists() and is_there and finished.read_text() == run.model(name).digest:
        print(f"{name}: finished by an earlier run", file=sys.stderr)
        return
    print(
        f"{name}: {'resuming' if folder.exists() else 'starting'} on {len(labels.images)} images",
        file=sys.stderr,
    )
    trainer.train(labels, replace(run, checkpoints=folder))
    finished.write_text(run.model(name).digest)
    shutil.rmtree(folder, ignore_errors=True)  # large, and full of patients' pixels


def _fingerprint(labels: Labels, seed: int, effort: float) -> str:
    """Other labels, files or options never resume from these checkpoints."""
    digest = hashlib.sha256(repr((VERSION, seed, effort)).encode())
    for image in (*labels.images, *labels.crops):
        stat = image.path.stat() if image.path.is_file() else None
        digest.update(
            repr((image.model_dump_json(exclude={"path"}), stat and (stat.st_size, stat.st_mtime))).encode()
        )
    return digest.hexdigest()[:12]


def _check_files(labels: Labels, run: TrainingRun) -> None:
    """Now, and not an hour into the training."""
    anatomy, faults = load_model("anatomy"), []
    entries: list[LabelledImage | LabelledCrop] = [*labels.images, *labels.crops]
    for image in run.track(entries, "Checking images"):
        try:
            if isinstance(loaded := image.load(), Mammogram):
                require_breast(loaded, anatomy)
        except (NodeError, NotAnalyzableError, OSError) as error:
            faults.append(printable(f"{image.file}: {error}"))
    if faults:
        raise LabelsError(
            "\n  ".join([f"{len(faults)} of the images cannot be used:", *faults[:_FAULTS_SHOWN]])
        )
