import csv
import io
import json
import re
import subprocess

import cv2
import numpy as np
import pytest
from pydicom import uid
from pydicom.fileset import FileSet
from typer.testing import CliRunner

from models.loader import ModelError
from node.analysis.identity import identify
from node.analysis.image import analyze_dicom
from node.batch.analyze import run
from node.batch.analyze.inputs import header_of
from node.batch.analyze.records import FileResult
from node.cli.demo.phantom import generate_view
from node.cli.main import app
from node.errors import NodeError
from node.records import AnalysisOptions, ResultKind
from pipeline.outlines import fill_outline
from pipeline.records import Unsearched
from tests.support.dicom_files import cells_of, changed, tiny_view, to_bytes, without_meta
from tests.support.findings import analyzed
from tests.support.needs import MAMMONODE
from tests.support.readback import BREAST, masks_in, read, shapes_in
from tests.support.validators import iod_errors

VIEW = generate_view()
MAGNIFIED = tiny_view(PaddleDescription="MAG")


@pytest.fixture
def analyze(monkeypatch, tmp_path):
    """Runs the command in this process and in `tmp_path`; the worker pool has its own tests."""
    monkeypatch.setattr(
        run, "run_in_workers", lambda files, task, *_: (run.run_here(each, task) for each in files)
    )
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        result = CliRunner().invoke(app, ["analyze", *arguments], catch_exceptions=False)
        result.lines = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
        return result

    return invoke


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


@pytest.mark.slow
def test_a_line_of_json_for_each_file_whatever_became_of_it(tmp_path):
    save(tmp_path / "a.dcm", to_bytes(VIEW, uid.JPEGLosslessSV1))
    save(tmp_path / "b.dcm", to_bytes(VIEW)[:-100])
    save(tmp_path / "c.dcm", to_bytes(MAGNIFIED))
    command = [*MAMMONODE, "analyze", "b.dcm", "a.dcm", "c.dcm", "--json", "--workers", "2"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    failed, good, skipped = map(json.loads, done.stdout.splitlines())
    assert done.returncode == 1 and done.stderr.endswith("Files: 3 of 3\n")
    assert list(good.items())[:7] == [
        *[("file", "a.dcm"), ("status", "analyzed"), ("reason", None), ("method", "speck-net")],
        *[("spacing_mm", [0.15, 0.15]), ("l_max_px", 7), ("a_max_px", 39)],
    ]
    findings = analyze_dicom(to_bytes(VIEW), AnalysisOptions()).outcome.findings
    assert np.allclose(good["breast"], findings.breast, atol=0.01)
    assert [each["marked"] for each in good["clusters"]] == [each.marked for each in findings.clusters]
    cluster = good["clusters"][0]
    assert cluster["center"] == pytest.approx(findings.clusters[0].center, abs=0.01)
    assert cluster["calcifications"][0].keys() >= {"x", "y", "score", "length_mm"}
    assert all(each in good["calcifications"] for each in cluster["calcifications"])
    for line, status, reason in ((failed, "failed", "cut short"), (skipped, "skipped", "magnified")):
        assert line.keys() == good.keys() and line["status"] == status and reason in line["reason"]
        assert line["clusters"] is line["calcifications"] is line["breast"] is None


def test_the_table_cannot_steer_a_terminal(analyze, tmp_path):
    save(tmp_path / "in" / "[red]\x1b[2J.dcm", to_bytes(VIEW))
    save(tmp_path / "in" / "b.dcm", to_bytes(MAGNIFIED))
    result = analyze("in")
    header, first, second, *_, total = result.stdout.splitlines()
    assert "\x1b" not in result.stdout
    assert result.exit_code == 0 and header.split() == ["File", "View", "Status", "Result"]
    assert (
        " ".join(first.split()).startswith("in/[red]?[2J.dcm L MLO analyzed Cluster at x ")
        and "A magnified view" in second
    )
    assert total.startswith("1 analyzed, 1 skipped, 0 failed.") and "research use" in total


def test_out_holds_what_the_node_would_send(analyze, tmp_path):
    save(tmp_path / "a" / "IM1", to_bytes(VIEW))
    save(tmp_path / "a" / "im1.dcm", to_bytes(generate_view("R", "CC")))
    save(tmp_path / "c" / "IM1", to_bytes(MAGNIFIED))
    save(tmp_path / "d" / "e" / "copy", to_bytes(VIEW, uid.RLELossless))
    result = analyze(".", "--out", "out", "--json")
    out = tmp_path / "out"
    assert sorted(str(path.relative_to(out)) for path in out.rglob("*.*")) == [
        *("a/IM1.cad-sr.dcm", "a/IM1.measurement-sr.dcm", "a/IM1.overlay.png", "a/IM1.seg.dcm"),
        *("a/im1-2.overlay.png", "a/im1-2.seg.dcm", "d/e/copy.overlay.png", "d/e/copy.seg.dcm"),
    ]
    assert cv2.imread(str(out / "a/IM1.overlay.png")).shape == (1100, 800, 3)
    line = result.lines[0]
    assert np.array_equal(
        masks_in(read((out / "a/IM1.seg.dcm").read_bytes()))[BREAST],
        fill_outline(line["breast"], (1100, 800)),
    )
    shapes = shapes_in(read((out / "a/IM1.measurement-sr.dcm").read_bytes()))
    assert len(shapes) == 3 and shapes[MAGNIFIED.SOPInstanceUID].frame is not None
    specks = [(each["x"], each["y"]) for each in line["clusters"][0]["calcifications"]]
    assert np.allclose(shapes[VIEW.SOPInstanceUID].clusters[0][1], specks, atol=0.01)

    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    assert len(analyze(".", "--out", "out", "--json").lines) == 4
    assert len(list(out.rglob("*.*"))) == 16 and all(
        path.read_bytes() == data for path, data in before.items()
    )


def test_the_lesions_of_each_study_in_every_format(analyze, tmp_path):
    """Two patients' views lie mixed, and one has an ID that a spreadsheet would run."""
    formula = {"PatientID": "=cmd|'/c calc'!A1", "AccessionNumber": "@1"}
    save(tmp_path / "1.dcm", to_bytes(changed(generate_view("L", "CC"), **formula)))
    save(tmp_path / "2.dcm", to_bytes(generate_view("L", "CC", seed=1)))
    save(tmp_path / "3.dcm", to_bytes(changed(VIEW, **formula)))
    save(tmp_path / "4.dcm", to_bytes(changed(generate_view("R", "CC"), **formula))[:-100])
    first, other, third, failed = lines = analyze(".", "--format", "json").lines
    assert [line["file"] for line in lines] == ["1.dcm", "2.dcm", "3.dcm", "4.dcm"]
    assert [first[key] for key in ("patient_id", "accession_number", "study_uid", "unit", "kinds")] == [
        *(*formula.values(), VIEW.StudyInstanceUID, "PHANTOM", ["plain"])
    ]
    paired, alone, partner = (line["clusters"][0] for line in (first, other, third))
    assert paired["lesion"] == partner["lesion"] == alone["lesion"] == 1
    assert list(paired["location"]) == ["quadrant", "clock", "depth", "from_nipple_mm"]
    assert paired["location"] == partner["location"] and paired["location"]["quadrant"] == "upper outer"
    assert alone["location"]["quadrant"] is alone["location"]["clock"] is None
    assert len(first["nipple"]) == 2 and failed["nipple"] is None

    rows = list(csv.DictReader(io.StringIO(analyze(".", "--format", "CSV").stdout_bytes.decode("utf-8-sig"))))
    assert len(rows) == sum(len(line["clusters"] or [None]) for line in lines)
    assert (rows[0]["patient_id"], rows[0]["accession_number"]) == ("'=cmd|'/c calc'!A1", "'@1")
    assert (rows[0]["marked"], rows[0]["lesion"], rows[0]["quadrant"]) == ("yes", "1", "upper outer")
    assert [float(rows[0][key]) for key in ("score", "x", "y")] == [paired["score"], *paired["center"]]
    assert (rows[-1]["result"], rows[-1]["marked"]) == ("not analyzed", "") and "cut short" in rows[-1][
        "reason"
    ]

    text = analyze(".").stdout
    assert text.count("1. Left breast, ") == 2 and text.count("seen in both views") == 1
    assert "accession @1, unit PHANTOM" in text and "Images not analyzed: 1 of 3." in text


def test_a_partly_searched_image_never_reads_as_clear(analyze, tmp_path, monkeypatch):
    view = generate_view("R", "CC")
    part = Unsearched(share=0.4, regions=(((0, 0), (99, 0), (99, 99)),))
    outcomes = {
        "part": analyzed(view, [], (), unsearched=part)[0].outcome,
        "whole": analyzed(view, [], ())[0].outcome,
    }
    monkeypatch.setattr(
        run,
        "run_here",
        lambda file, _: FileResult(
            file=file, outcome=outcomes[file.name], identity=identify(header_of(file.path))
        ),
    )
    for name in outcomes:
        save(tmp_path / name, to_bytes(view))
    assert [analyze(name, "--json").lines[0]["unsearched"] for name in outcomes] == [
        *({"share": 0.4, "regions": [[[0, 0], [99, 0], [99, 99]]]}, None)
    ]
    rows = [next(csv.DictReader(io.StringIO(analyze(name, "--format", "csv").stdout))) for name in outcomes]
    assert [(row["result"], row["unsearched_share"]) for row in rows] == [
        *(("partly searched, no mark", "0.4"), ("no mark", "0"))
    ]
    text = analyze("part").stdout
    assert text.count("partly searched") == 3 and not re.search("No cluster marked.?$", text, re.MULTILINE)
    assert "No cluster marked.\n" in analyze("whole").stdout


def test_a_threshold_and_the_kinds_decide_what_is_marked(analyze, tmp_path):
    save(tmp_path / "a.dcm", to_bytes(VIEW))
    score = analyze("a.dcm", "--json").lines[0]["clusters"][0]["score"]
    for threshold, lesion in ((score, 1), (score + 1e-9, None)):
        (line,) = analyze("a.dcm", "--json", "--threshold", str(threshold)).lines
        cluster = line["clusters"][0]
        assert (line["threshold"], cluster["marked"], cluster["lesion"]) == (threshold, bool(lesion), lesion)
    assert analyze("a.dcm", "--json", "--image-kinds", "Synthesized, spot").lines[0]["status"] == "skipped"


def test_conflicting_files_are_never_reported_together(analyze, tmp_path):
    save(tmp_path / "a.dcm", to_bytes(MAGNIFIED))
    save(tmp_path / "b.dcm", to_bytes(changed(MAGNIFIED, cells_of(MAGNIFIED) + 1)))
    save(tmp_path / "c.dcm", to_bytes(changed(MAGNIFIED, PatientID="OTHER", SOPInstanceUID="1.2")))
    namesake = changed(
        MAGNIFIED, PatientName="Another^Woman", IssuerOfPatientID="SOUTH", SOPInstanceUID="1.3"
    )
    save(tmp_path / "d.dcm", to_bytes(namesake))
    result = analyze(".", "--out", "out", "--results", "cad-sr")
    patients = {path.name: read(path.read_bytes()).PatientID for path in (tmp_path / "out").iterdir()}
    assert patients.pop("d.cad-sr.dcm") == "PHANTOM-0"
    assert patients == {"a.cad-sr.dcm": "PHANTOM-0", "b.cad-sr.dcm": "PHANTOM-0", "c.cad-sr.dcm": "OTHER"}
    assert "other pixels" in result.stderr and "another patient ID" in result.stderr


def test_a_good_copy_takes_the_place_of_a_damaged_one_as_in_the_node(analyze, tmp_path):
    save(tmp_path / "a.dcm", to_bytes(VIEW)[:-1000])
    save(tmp_path / "b.dcm", to_bytes(VIEW))
    result = analyze(".", "--out", "out", "--results", "cad-sr")
    (report,) = (tmp_path / "out").glob("*.dcm")
    assert "All algorithms succeeded" in str(read(report.read_bytes()))
    assert "apart" not in result.stderr


def test_pictures_give_what_the_dicom_gives(analyze, tmp_path):
    pixels = cells_of(VIEW)
    save(tmp_path / "in" / "a", without_meta(VIEW, implicit_vr=True))
    for name in ("b.png", "c.pgm", "d.tiff"):
        cv2.imwrite(str(tmp_path / "in" / name), pixels)
    (tmp_path / "in" / "d.tiff").rename(tmp_path / "in" / "d")
    cv2.imwrite(str(tmp_path / "in" / "e.tif"), pixels.astype(np.float32) / 4095)
    cv2.imwrite(
        str(tmp_path / "in" / "f.JPG"), cv2.cvtColor((pixels >> 4).astype(np.uint8), cv2.COLOR_GRAY2BGR)
    )
    first, *others = analyze("in", "--spacing", "0.15", "--view", "mlo", "--json").lines
    assert [line["clusters"] == first["clusters"] for line in others[:3]] == [True] * 3
    for line in others[3:]:
        assert line["clusters"][0]["center"] == pytest.approx(first["clusters"][0]["center"], abs=5)


def test_a_picture_gets_valid_results_and_an_image_for_them_to_cite(analyze, tmp_path):
    cv2.imwrite("a.png", cells_of(VIEW))
    assert "--spacing" in analyze("a.png", "--json").lines[0]["reason"]
    analyze("a.png", "--spacing", "0.15", "--out", "out", "--stages", "--results", ", ".join(ResultKind))
    files = {path.name: path.read_bytes() for path in (tmp_path / "out").glob("*.dcm")}
    assert len(files) == len(ResultKind) + 1 and not any(map(iod_errors, files.values()))
    assert list(shapes_in(read(files["a.cad-sr.dcm"]))) == [read(files["a.image.dcm"]).SOPInstanceUID]
    stages = [cv2.imread(str(path)) for path in (tmp_path / "out" / "a.stages").iterdir()]
    assert stages and all(stage.any() for stage in stages)


@pytest.mark.parametrize("suffix", [".png", ".pgm", ".tiff", ".jpg"])
def test_a_picture_that_is_cut_short_fails(suffix, analyze, tmp_path):
    data = cv2.imencode(suffix, (cells_of(VIEW) >> 4).astype(np.uint8))[1].tobytes()
    save(tmp_path / "cut", data[: len(data) * 3 // 4])
    result = analyze("cut", "--spacing", "0.15", "--json")
    assert result.exit_code == 1 and "cut short" in result.lines[0]["reason"]


@pytest.mark.parametrize("size", [b"9000 9000", b"60000 60000", b"70000 1"])
def test_a_huge_picture_is_refused_by_its_header(size, analyze, tmp_path):
    save(tmp_path / "a.pgm", b"P5 " + size + b" 255 ")
    assert "more than" in analyze("a.pgm", "--spacing", "0.1", "--json").lines[0]["reason"]


def test_a_disc(analyze, tmp_path):
    disc = FileSet()
    for number in range(3):
        disc.add(changed(MAGNIFIED, SOPInstanceUID=f"1.2.{number}"))
    disc.write(tmp_path / "disc")
    for path in sorted((tmp_path / "disc").rglob("*"), reverse=True):
        path.rename(path.with_name(path.name.lower()))
    max((tmp_path / "disc").rglob("im*")).unlink()
    for stray in ("README.TXT", "._im000000", "broken.dcm"):
        save(tmp_path / "disc" / stray, b"hello")
    assert [line["status"] for line in analyze("disc/dicomdir", "--json").lines] == [
        "skipped",
        "skipped",
        "failed",
    ]
    statuses = {line["file"].split("/")[-1]: line["status"] for line in analyze("disc", "--json").lines}
    assert statuses == {
        **{"README.TXT": "skipped", "broken.dcm": "failed"},
        **{"im000000": "skipped", "im000001": "skipped", "IM000002": "failed"},
    }


def test_the_operating_point_and_the_method_are_used(analyze, tmp_path):
    save(tmp_path / "a.dcm", to_bytes(VIEW))
    sensitive, specific = (
        analyze("a.dcm", "--json", "--operating-point", each).lines[0] for each in ("sensitive", "specific")
    )
    assert sensitive["threshold"] < specific["threshold"]
    assert (
        analyze("a.dcm", "--json", "--method", "cnn-wavelet").lines[0]["model_hash"] != specific["model_hash"]
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "missing.dcm",
        "a.dcm --spacing 0",
        "a.dcm --spacing nan",
        "a.dcm --view XX",
        "a.dcm --workers 0",
        "a.dcm --stages",
        "a.dcm --out o --results pdf",
        "a.dcm --method none",
        "a.dcm --threshold 0",
        "a.dcm --threshold 80",
        "a.dcm --threshold nan",
        "a.dcm --threshold 0.5 --operating-point specific",
        "a.dcm --image-kinds tomo",
        "a.dcm --json --format csv",
    ],
)
def test_a_wrong_call(arguments, analyze, tmp_path):
    save(tmp_path / "a.dcm", to_bytes(MAGNIFIED))
    result = analyze(*arguments.split())
    assert result.exit_code == 2 and result.stdout == ""


def test_errors_that_stop_the_whole_run(analyze, tmp_path):
    with pytest.raises(NodeError, match="no file"):
        analyze(".")
    save(tmp_path / "a.dcm", to_bytes(MAGNIFIED))
    with pytest.raises(NodeError, match="Cannot make the folder"):
        analyze("a.dcm", "--out", "a.dcm")
    with pytest.raises(ModelError):
        analyze("a.dcm", "--models", ".")
