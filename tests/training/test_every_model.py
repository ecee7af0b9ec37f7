"""The real trainers need PyTorch, so small ones stand in for them; all around them is real."""

import json
from types import SimpleNamespace

import pytest

from models.loader import SHIPPED, load_model
from node.batch.evaluate.labels import LabelsError
from node.cli.demo.phantom import generate_view
from training import every_model
from training.every_model import train_models, training_labels
from training.run import MissingLabelsError

NAMES = ["anatomy", "speck-net"]


@pytest.fixture
def labels(tmp_path):
    generate_view(side="L", view="CC").save_as(tmp_path / "a.dcm", enforce_file_format=True)
    lines = [{"file": "a.dcm", "split": "train"}, {"file": "absent.dcm", "split": "test"}]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return tmp_path / "labels.jsonl"


@pytest.fixture
def trainers(monkeypatch):
    """Logs each stage that is computed, and raises what `errors` holds for a model, once."""
    state = SimpleNamespace(computed=[], errors={})

    def trainer(name):
        def train(labels, run):
            run.stage("first", lambda: state.computed.append(name))
            if name in state.errors:
                raise state.errors.pop(name)
            run.save(name, b"trained", {"seed": run.seed})

        return SimpleNamespace(train=train)

    monkeypatch.setattr(every_model, "_trainer", trainer)
    return state


def train(labels, seed=0, split=None):
    return train_models(training_labels([labels], split), NAMES, labels.parent / "out", seed=seed, effort=1)


def test_an_interrupted_run_resumes_and_another_seed_starts_afresh(labels, trainers):
    trainers.errors["speck-net"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        train(labels)
    assert train(labels) == train(labels) == {}
    assert trainers.computed == NAMES
    assert not list(labels.parent.rglob("first.pickle"))
    train(labels, seed=1)
    assert trainers.computed == NAMES * 2
    assert load_model("speck-net", labels.parent / "out").parameters == {"seed": 1}


def test_a_model_without_its_labels_is_reported_and_the_folder_is_still_whole(labels, trainers):
    trainers.errors["anatomy"] = MissingLabelsError("needs outlines")
    assert train(labels) == {"anatomy": "needs outlines"}
    out = labels.parent / "out"
    assert load_model("anatomy", out) == load_model("anatomy")
    assert load_model("speck-net", out).weights == b"trained"
    assert {path.name for path in out.glob("*.onnx")} == {path.name for path in SHIPPED.glob("*.onnx")}


def test_the_test_split_is_taken_only_by_name_and_its_lost_file_stops_the_run_early(labels, trainers):
    assert [image.file for image in training_labels([labels], None).images] == ["a.dcm"]
    with pytest.raises(LabelsError, match=r"absent\.dcm"):
        train(labels, split="test")
    assert trainers.computed == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"file": "a.dcm", "split": "train"}, r"a\.dcm is listed twice"),
        ({"file": "b.dcm", "patient": "absent.dcm", "split": "train"}, "in another split in another file"),
    ],
)
def test_two_labels_files_may_not_share_an_image_or_split_a_patient(labels, line, message):
    (labels.parent / "more.jsonl").write_text(json.dumps(line))
    with pytest.raises(LabelsError, match=message):
        training_labels([labels, labels.parent / "more.jsonl"], None)
