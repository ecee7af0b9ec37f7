"""Reads and writes a model: `NAME.onnx`, and `NAME.json` with its hash and the parameters that go with it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from onnxruntime import InferenceSession

SHIPPED = Path(__file__).parent


class ModelError(Exception):
    """A model is missing, or is not the one that its manifest describes."""


@dataclass(frozen=True, kw_only=True)
class Model:
    weights: bytes = field(repr=False)
    parameters: Mapping[str, Any]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.weights + json.dumps(self.parameters, sort_keys=True).encode()).hexdigest()

    @cached_property
    def session(self) -> "InferenceSession":
        import onnxruntime  # only a process that analyses pays for it

        options = onnxruntime.SessionOptions()
        # Images run side by side in processes; more threads would only contend.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        return onnxruntime.InferenceSession(self.weights, options, providers=["CPUExecutionProvider"])

    def run(self, *inputs: "np.ndarray") -> "list[np.ndarray]":
        names = [argument.name for argument in self.session.get_inputs()]
        return self.session.run(None, dict(zip(names, inputs, strict=True)))


def load_model(name: str, folder: Path | None = None) -> Model:
    folder = folder or SHIPPED
    try:
        return _load_checked(folder / f"{name}.onnx", (folder / f"{name}.json").read_bytes())
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"Cannot load the model {name} from {folder}: {error}") from error


@cache  # by the manifest's content: methods share one session, and a retrained model is read afresh
def _load_checked(file: Path, manifest: bytes) -> Model:
    described = json.loads(manifest)
    model = Model(weights=file.read_bytes(), parameters=described["parameters"])
    if hashlib.sha256(model.weights).hexdigest() != described["sha256"]:
        raise ValueError(f"{file.name} does not have the hash that {file.stem}.json gives for it")
    return model


def save_model(name: str, model: Model, folder: Path) -> None:
    manifest = {"sha256": hashlib.sha256(model.weights).hexdigest(), "parameters": model.parameters}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.onnx").write_bytes(model.weights)
    (folder / f"{name}.json").write_text(json.dumps(manifest, indent=2) + "\n")
