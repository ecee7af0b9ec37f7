import json
import subprocess

import cv2
import numpy as np
import pytest

from node.cli.demo.phantom import generate_view, planted_specks
from tests.support.needs import MAMMONODE

pytestmark = pytest.mark.slow


def evaluate(*arguments):
    return subprocess.run([*MAMMONODE, "evaluate", *map(str, arguments)], capture_output=True, text=True)


def box(x, y, radius):
    return [
        [x - radius, y - radius],
        [x + radius, y - radius],
        [x + radius, y + radius],
        [x - radius, y + radius],
    ]


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Right labels in the split `good`; in `bad`, labels that the method must disagree with, and a lost file."""
    folder = tmp_path_factory.mktemp("site")
    for name, side in (("cluster", "L"), ("clear", "R"), ("mislabelled", "L"), ("empty", "R")):
        generate_view(side=side, view="MLO").save_as(folder / f"{name}.dcm", enforce_file_format=True)
    x, y = np.mean([speck.center for speck in planted_specks(side="L", view="MLO")], axis=0).tolist()
    odd_set = "[bold]$\\x$\x1b[2J"
    lines = [
        {"file": "cluster.dcm", "split": "good", "clusters": [box(x, y, 40)]},
        {"file": "clear.dcm", "split": "good", "calcifications": "none", "birads": 1},
        {"file": "mislabelled.dcm", "split": "bad", "set": odd_set, "calcifications": "none"},
        {
            "file": "empty.dcm",
            "split": "bad",
            "set": odd_set,
            "clusters": [box(9, 9, 5)],
            "pectoral": box(50, 50, 9),
        },
        {"file": "lost.dcm", "split": "bad", "clusters": [box(x, y, 40)]},
    ]
    (folder / "labels.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return folder / "labels.jsonl"


def test_a_site_scores_its_own_dicom_files(labels, tmp_path):
    (tmp_path / "misses.png").write_bytes(b"from an earlier run")
    done = evaluate(labels, "--split", "good", "--json", "--workers", 2, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    figures = result["overall"]["figures"]
    assert [figures[key]["value"] for key in ("sensitivity", "false_marks", "benign_marks")] == [1, 0, 0]
    assert len(result["model_hash"]) == 64
    assert "Images: 2 of 2" in done.stderr
    assert json.loads((tmp_path / "figures.json").read_text()) == result
    assert {path.name for path in tmp_path.iterdir()} == {"figures.json", "figures.md", "froc.png"}


def test_mistakes_are_counted_and_pictured(labels, tmp_path):
    done = evaluate(labels, "--split", "bad", "--workers", 1, "--out", tmp_path)
    assert done.returncode == 1
    assert "Counted as missed: lost.dcm" in done.stderr
    overall = " ".join(done.stdout.partition("### All sets")[2].split())
    assert "Images analyzed | 66.7 % | 2 / 3" in overall
    assert "Clusters marked | 0.0 % | 0 / 2" in overall
    assert "False marks an image | 1.000 | 1 / 1" in overall
    assert "### [bold]$\\x$?[2J" in done.stdout
    for name in ("froc", "misses", "false-marks", "poor-outlines"):
        assert cv2.imread(str(tmp_path / f"{name}.png")).std() > 10


@pytest.mark.parametrize(
    ("option", "message"),
    [("--split", "no image in the split"), ("--models", "Cannot load"), ("--out", "Cannot make")],
)
def test_a_wrong_call_ends_at_once_with_the_cause(labels, option, message):
    done = evaluate(labels, option, labels)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr
