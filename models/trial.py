"""Runs a model once, so that a wrong file is named before an image meets it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from models.loader import SHIPPED, Model, ModelError, load_model

_TYPES = {"tensor(float)": np.float32, "tensor(int8)": np.int8}
_FREE_SIDE = 64


def try_model(name: str, folder: Path | None = None) -> None:
    """Raises `ModelError` unless it takes, gives and holds what the shipped model of that name does."""
    # Copies, so that a process that only checks does not keep their sessions.
    shipped, tried = replace(load_model(name)), replace(load_model(name, folder))
    if fault := _fault(tried, shipped):
        raise ModelError(
            f"{(folder or SHIPPED) / name}.onnx is not the model {name} of this version: {fault}. "
            "Put the right file there, or train it again"
        )


def _fault(tried: Model, shipped: Model) -> str | None:
    if missing := shipped.parameters.keys() - tried.parameters.keys():
        return f"its JSON file lacks {', '.join(sorted(missing))}"
    inputs = [
        np.zeros(
            [1, *(size if isinstance(size, int) else _FREE_SIDE for size in each.shape[1:])],
            _TYPES[each.type],
        )
        for each in shipped.session.get_inputs()
    ]
    try:
        answers = tried.run(*inputs)
    except Exception as error:  # the runtime's errors share no base class
        return f"it cannot be run ({' '.join(str(error).split())[:200]})"
    if [answer.shape for answer in answers] != [answer.shape for answer in shipped.run(*inputs)]:
        return "its answers have other shapes"
    if not all(np.isfinite(answer).all() for answer in answers):
        return "its answers are not numbers"
    return None
