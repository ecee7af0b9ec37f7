"""What every model's `train(labels, run)` gets: folders, a seed, an effort, progress and checkpoints."""

import io
import pickle
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from models.loader import SHIPPED, Model, load_model, save_model
from node.errors import NodeError
from node.terminal.progress import track

T = TypeVar("T")
CHECKPOINT_SECONDS = 20


class CannotTrainError(NodeError):
    """Something that one model needs is missing; the others can still be trained."""


class MissingLabelsError(CannotTrainError):
    """The images lack a kind of label that this model needs; the message names it."""


@dataclass(frozen=True, kw_only=True)
class TrainingRun:
    output: Path  # where the finished models go
    checkpoints: Path  # trusted like code: it holds pickles
    seed: int = 0
    effort: float = 1.0  # 1 makes the shipped models

    def scaled(self, count: int, at_least: int = 1) -> int:
        """A number of steps, samples or trials, in proportion to the effort."""
        return max(at_least, round(count * self.effort))

    def rng(self, name: str, index: int = 0) -> np.random.Generator:
        """A generator that depends on the seed and these arguments alone, so resuming changes nothing."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode()), index])

    def track(self, items: Iterable[T], name: str, total: int | None = None) -> Iterator[T]:
        return track(items, name, total)

    def stage(self, name: str, compute: Callable[[], T]) -> T:
        """The result of `compute`, which runs only if no earlier run has finished it."""
        if self._path(name).exists():
            return self._read(name)
        result = compute()
        self._write(name, result)
        return result

    def steps(self, name: str, total: int, *parts: Any) -> Iterator[tuple[int, np.random.Generator]]:
        """Yields each step that is left, with its generator, and seeds PyTorch for it.

        `parts` are the net, its optimiser and whatever else has a `state_dict`. They are restored
        before the first step, and saved every few seconds and after the last.
        """
        import torch

        done = 0
        if self._path(name).exists():
            done, states = self._read(name)
            for part, state in zip(parts, states, strict=True):
                part.load_state_dict(state)
        saved = time.monotonic()
        for step in track(range(done, total), name, total, done):
            rng = self.rng(name, step)
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            yield step, rng
            if step + 1 == total or time.monotonic() - saved > CHECKPOINT_SECONDS:
                self._write(name, (step + 1, [part.state_dict() for part in parts]))
                saved = time.monotonic()

    def seed_torch(self, name: str) -> None:
        """Call before building a net, so that its first weights follow from the seed."""
        import torch

        torch.manual_seed(int(self.rng(name).integers(2**63)))

    def save(self, name: str, weights: bytes, parameters: Mapping[str, Any]) -> Model:
        model = Model(weights=weights, parameters=parameters)
        save_model(name, model, self.output)
        return model

    def model(self, name: str) -> Model:
        """A model that another one builds on: this run's, or else the shipped one."""
        return load_model(name, self.output if (self.output / f"{name}.json").exists() else SHIPPED)

    def _path(self, name: str) -> Path:
        return self.checkpoints / f"{name}.pickle"

    def _read(self, name: str) -> Any:
        with self._path(name).open("rb") as file:
            return pickle.load(file)

    def _write(self, name: str, value: object) -> None:
        self.checkpoints.mkdir(parents=True, exist_ok=True)
        partial = self._path(name).with_suffix(".partial")
        with partial.open("wb") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        partial.replace(self._path(name))


def export_onnx(net: Any, inputs: Mapping[str, Any], free_axes: Iterable[int] = (0, 2, 3)) -> bytes:
    """A PyTorch net as ONNX. `inputs` are named examples, which may later vary along `free_axes`."""
    import torch

    axes = {name: {a: f"{name}_{a}" for a in free_axes if a < value.ndim} for name, value in inputs.items()}
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # The newer exporter writes source paths into the file, so its hash would differ between machines.
        torch.onnx.export(
            net.eval(),
            tuple(inputs.values()),
            buffer,
            input_names=list(inputs),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )
    return buffer.getvalue()
