import json
import subprocess

import cv2
import numpy as np
import pytest

from node.cli.demo.phantom import generate_view, planted_specks
from tests.support.dicom_files import changed, to_bytes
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


def test_a_spreadsheet_of_lesions_gives_figures_by_kind_and_a_threshold_that_holds(tmp_path):
    synthesized = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]
    views = {
        "lcc": generate_view("L", "CC"),
        "lmlo": changed(generate_view("L", "MLO"), ImageType=synthesized),
        "rcc": generate_view("R", "CC"),
    }
    (tmp_path / "images").mkdir()
    for name, view in views.items():
        (tmp_path / "images" / f"{name}.dcm").write_bytes(to_bytes(view))
    rows = ["File name;Centre X;Centre Y;Radius"]
    for view in ("CC", "MLO"):
        x, y = np.mean([speck.center for speck in planted_specks(side="L", view=view)], axis=0)
        rows.append(f"L{view};{x:.1f};{y:.1f};40".replace(".", ","))
    (tmp_path / "lesions.csv").write_text("\r\n".join(rows), "utf-16")
    call = (tmp_path / "lesions.csv", "--images", tmp_path / "images", "--encoding", "utf-16", "--workers", 1)

    result = json.loads(evaluate(*call, "--unlabelled", "clear", "--json", "--out", tmp_path / "out").stdout)
    figures = result["overall"]["figures"]
    counts = [figures[key]["of"] for key in ("sensitivity", "breast_sensitivity", "patient_sensitivity")]
    assert counts == [2, 1, 1] and figures["false_marks"]["of"] == 1
    assert {kind: each["images"] for kind, each in result["kinds"].items()} == {"plain": 2, "synthesized": 1}
    tables = " ".join((tmp_path / "out" / "figures.md").read_text().split())
    assert f"% | {figures['sensitivity_at_0.1']['threshold']} |" in tables
    assert "Of the kind synthesized 2D: 1 images" in tables and "taken as clear: 1 (rcc.dcm)" in tables

    threshold = result["overall"]["froc_thresholds"][result["overall"]["froc"].index([0, 0.5])]
    text = " ".join(evaluate(*call, "--threshold", threshold).stdout.split())
    assert f"at threshold {threshold}," in text and "Clusters marked | 50.0 % | 1 / 2" in text
    assert "not taken as clear: 1 (rcc.dcm)" in text and "False marks" not in text

    done = evaluate(*call, "--image-kinds", "cr")
    assert done.returncode == 1 and done.stderr.count("Counted as missed") == 3


@pytest.mark.parametrize(
    ("option", "message"),
    [("--split", "no image in the split"), ("--models", "Cannot load"), ("--out", "Cannot make")],
)
def test_a_wrong_call_ends_at_once_with_the_cause(labels, option, message):
    done = evaluate(labels, option, labels)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr
