"""The documented training command, for every model at tiny effort, through to ONNX and `evaluate`."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from models.loader import SHIPPED, load_model
from pipeline.methods import load_method
from pipeline.names import MethodName
from tests.support.needs import MAMMONODE

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
EFFORT = "0.001"
# Of each labels file, so many patients' entries with these values. `True` stands for any label.
SUBSET = {
    "labels.jsonl": [
        (2, {"set": "inbreast", "calcifications": "none", "breast": True}),
        (1, {"set": "mias", "calcifications": "none"}),
        (1, {"birads": "2", "pectoral": True}),
        (2, {"set": "inbreast", "clusters": True}),
    ],
    "more.jsonl": [(1, {"set": "ddsm"})],
    "crops.jsonl": [(4, {"set": "cbis", "kind": kind}) for kind in ("lesion", "benign", "control")],
}


def first_patients(entries, count, wanted):
    fitting = {
        entry["patient"]: entry
        for entry in entries
        if all(entry.get(key) if value is True else entry.get(key) == value for key, value in wanted.items())
    }
    assert len(fitting) >= count, f"the data has too few training patients with {wanted}"
    return list(fitting.values())[:count]


@pytest.fixture(scope="module")
def labels(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    for name, groups in SUBSET.items():
        entries = [json.loads(line) for line in (data / name).read_text().splitlines()]
        train = [
            entry | {"file": str(data / entry["file"])} for entry in entries if entry["split"] == "train"
        ]
        chosen = {entry["file"]: entry for group in groups for entry in first_patients(train, *group)}
        (folder / name).write_text("\n".join(map(json.dumps, chosen.values())))
    return [folder / name for name in SUBSET]


def run(*command):
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def trained(labels, tmp_path_factory):
    """The folder of models, and what the command printed."""
    for library in ("torch", "timm"):
        if not find_spec(library):
            pytest.skip(f"{library} is not installed; `make test-training` has it")
    out = tmp_path_factory.mktemp("models")
    return out, run(sys.executable, "-m", "training", *labels, "--effort", EFFORT, "--out", out)


@pytest.mark.parametrize("name", ["anatomy", *MethodName])
def test_the_command_says_that_it_trained(trained, name):
    assert f"{name}: trained" in trained[1].splitlines()


@pytest.mark.parametrize("name", sorted(manifest.stem for manifest in SHIPPED.glob("*.json")))
def test_each_shipped_model_is_made_afresh_and_can_take_its_place(trained, name):
    new, shipped = load_model(name, trained[0]), load_model(name)
    assert new.weights != shipped.weights
    assert new.parameters.keys() == shipped.parameters.keys()
    new_inputs, shipped_inputs = (
        [(each.name, each.shape) for each in model.session.get_inputs()] for model in (new, shipped)
    )
    assert new_inputs == shipped_inputs


@pytest.mark.parametrize("method", MethodName)
def test_evaluate_analyzes_every_image_with_the_new_models(trained, labels, method):
    options = "--method", method, "--models", trained[0], "--workers", "1", "--json"
    printed = run(*MAMMONODE, "evaluate", labels[0], *options)
    report = json.loads(printed)
    assert report["model_hash"] == load_method(method, models_dir=trained[0]).model_hash
    assert report["overall"]["figures"]["analyzed"]["count"] == len(labels[0].read_text().splitlines())
