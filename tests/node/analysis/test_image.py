"""From bytes to an outcome, with the shipped method."""

import re
import subprocess
import sys

import cv2
import numpy as np
import pydicom
import pytest
from pydicom import uid

from models.loader import ModelError
from node.analysis import image
from node.analysis.image import analyze_dicom
from node.cli.demo.phantom import generate_view, planted_specks
from node.records import STUDY_KINDS, AnalysisOptions, ResultKind, Status
from pipeline.methods import load_method
from tests.support.dicom_files import ENCODERS, cells_of, changed, tiny_view, to_bytes, with_stream
from tests.support.readback import read
from tests.support.validators import iod_errors

VIEW = generate_view()
PLANTED = np.mean([speck.center for speck in planted_specks()], axis=0)
EVERYTHING = AnalysisOptions(kinds=frozenset(ResultKind))
GE = "dicom/ge_essential_rmlo_presentation.dcm"


def outcome_of(data, **options):
    return analyze_dicom(data, AnalysisOptions(**options)).outcome


def marks_the_planted_cluster(outcome):
    return [np.hypot(*(mark.center - PLANTED)) * 0.15 < 3 for mark in outcome.findings.marks] == [True]


def test_an_outcome_says_how_it_came_about():
    analysis = analyze_dicom(to_bytes(VIEW), EVERYTHING)
    outcome = analysis.outcome
    assert outcome.status == Status.ANALYZED and marks_the_planted_cluster(outcome)
    assert [name for name, value in outcome if not value] == ["reason", "reason_kind", "notes"]
    assert outcome.model_hash == load_method(EVERYTHING.method).model_hash
    assert type(outcome).model_validate_json(outcome.model_dump_json()) == outcome
    assert {result.kind for result in analysis.results} == set(ResultKind) - STUDY_KINDS
    for result in analysis.results:
        back = outcome_of(result.data)
        assert back.status == Status.SKIPPED and "routed back" in back.reason


@pytest.mark.parametrize("relationship", ["LIN", "LOG"])
def test_a_for_processing_image_is_analysed_after_the_log_transform(relationship):
    pixels = cells_of(VIEW)
    raw = 16000 * np.exp(pixels / -900) if relationship == "LIN" else 16000 - 3.0 * pixels
    dataset = changed(
        VIEW,
        raw.round().astype(np.uint16),
        SOPClassUID=uid.DigitalMammographyXRayImageStorageForProcessing,
        PresentationIntentType="FOR PROCESSING",
        PhotometricInterpretation="MONOCHROME1",
        PixelIntensityRelationship=relationship,
        PixelIntensityRelationshipSign=1,
        BitsStored=14,
        HighBit=13,
    )
    assert outcome_of(to_bytes(dataset)).status == Status.SKIPPED
    examination = image.examine(to_bytes(dataset), AnalysisOptions(for_processing=True))
    assert np.corrcoef(examination.mammogram.pixels.ravel(), pixels.ravel())[0, 1] > 0.9999
    assert marks_the_planted_cluster(examination.analysis.outcome)
    assert [note.split(": ")[-1] for note in examination.analysis.outcome.notes] == ["For Processing"]


def test_a_faulty_scan_header_fails_with_its_cause_and_no_results():
    stream = bytearray(ENCODERS[uid.JPEGLosslessSV1](cells_of(VIEW)))
    stream[stream.index(b"\xff\xda") + 7] = 0  # no predictor
    analysis = analyze_dicom(to_bytes(with_stream(VIEW, uid.JPEGLosslessSV1, stream)), EVERYTHING)
    assert analysis.outcome.status == Status.FAILED and "cannot be decoded" in analysis.outcome.reason
    assert analysis.outcome.findings is None and analysis.results == ()


def test_a_file_cut_anywhere_has_failed():
    data = to_bytes(tiny_view())
    outcomes = [outcome_of(data[:length]) for length in [*range(1200), len(data) - 1]]
    assert {outcome.status for outcome in outcomes} == {Status.FAILED}
    assert not any("internal" in outcome.reason for outcome in outcomes)


def test_a_blank_image_is_not_reported_as_clear():
    outcome = outcome_of(to_bytes(changed(VIEW, np.zeros_like(cells_of(VIEW)))))
    assert outcome.status == Status.SKIPPED and outcome.findings is None


def test_a_partly_fit_image_says_so_in_its_notes_and_an_unfit_one_is_skipped():
    half = cells_of(VIEW).copy()
    half[700:] = 0
    outcome = outcome_of(to_bytes(changed(VIEW, half)))
    assert marks_the_planted_cluster(outcome) and "could not be searched" in outcome.notes[0]
    assert type(outcome).model_validate_json(outcome.model_dump_json()) == outcome
    outcome = outcome_of(to_bytes(changed(VIEW, cv2.GaussianBlur(cells_of(VIEW), (0, 0), 7))))
    assert outcome.status == Status.SKIPPED and "blurred" in outcome.reason and outcome.findings is None


def test_an_unforeseen_error_fails_the_image_and_quotes_nothing(monkeypatch, caplog):
    def read_dicom(file, options):
        raise ValueError(file.header.PatientName)

    monkeypatch.setattr(image, "read_dicom", read_dicom)
    outcome = outcome_of(to_bytes(VIEW))
    assert outcome.status == Status.FAILED and "ValueError" in outcome.reason
    assert "read_dicom" in caplog.text and "Phantom" not in caplog.text + outcome.reason


def test_a_missing_model_is_not_the_images_fault(tmp_path):
    with pytest.raises(ModelError):
        outcome_of(to_bytes(VIEW), models_dir=tmp_path)


@pytest.mark.slow
def test_no_library_prints_the_patient(tmp_path):
    odd = {"PatientName": "Secret" * 20, "PatientID": "secret\x01" * 20, "PatientBirthDate": "secret"}
    dataset = changed(VIEW, **odd, StudyInstanceUID="secret", ReferringPhysicianName="Secret")
    (tmp_path / "image").write_bytes(to_bytes(dataset).replace(b"Secret", b"Secre\xff", 1))
    script = (
        "import logging; logging.basicConfig(level=logging.DEBUG); from node.cli.main import main; main()"
    )
    arguments = ["analyze", tmp_path / "image", "--out", tmp_path / "out", "--results", ",".join(ResultKind)]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, check=True)
    # The one line that says whose study it is has the ID and the UID, and no name.
    printed = re.sub(rb"(?m)^Study of .*", lambda line: line[0].replace(b"secret", b""), done.stdout)
    assert b"secre" not in (printed + done.stderr).lower() and b"Warning" not in done.stderr
    assert len(list((tmp_path / "out").glob("*.dcm"))) == len(ResultKind)


@pytest.mark.parametrize(
    ("name", "reasons", "spacing_mm"),
    [
        ("siemens_inspiration_stereo_lcc", ["stereotactic"], 0.0815),
        ("wg04_film_lmlo_j2k_lossy", ["No pixel spacing", "Lossy", "Secondary Capture"], None),
        ("wg04_film_lmlo_jpeg12_lossy", ["No pixel spacing", "Lossy", "Secondary Capture"], None),
        ("ge_ds_lcc_presentation_tiny", ["pixel spacing of"], 74.708),
        ("ge_ds_lcc_presentation2_tiny", ["pixel spacing of"], 74.708),
        ("ge_ds_lcc_processing_tiny", ["pixel spacing of", "For Processing"], 74.708),
        ("ge_ds_lcc_processing_utf8_tiny", ["pixel spacing of", "For Processing"], 53.961),
        ("hologic_tomo_projection_sc_header", ["quality control"], None),
        ("hologic_dose_sr", ["Not a mammogram"], None),
        ("hologic_dbt_4frames_noise", ["Tomosynthesis"], None),
        ("spacing_calibrated", ["0.25 mm"], 0.25),
        ("spacing_imager_and_magnification", ["0.333 mm"], 0.333),
    ],
)
def test_vendor_files_that_are_skipped(data, name, reasons, spacing_mm):
    path = data / "dicom" / f"{name}.dcm"
    outcome = outcome_of(path.read_bytes())
    assert outcome.status == Status.SKIPPED and all(reason in outcome.reason for reason in reasons)
    assert (outcome.spacing_mm and outcome.spacing_mm[0]) == pytest.approx(spacing_mm, abs=0.001)
    assert bool(outcome.spacing_source) == bool(spacing_mm)
    assert bool(outcome.pixel_sha256) == ("PixelData" in pydicom.dcmread(path))


@pytest.mark.slow
def test_the_ge_file_with_any_windows(data):
    analysis = analyze_dicom((data / GE).read_bytes(), EVERYTHING)
    outcome = analysis.outcome
    assert outcome.spacing_mm == pytest.approx((0.0941, 0.0941), abs=1e-4) and not outcome.notes
    assert np.array(outcome.findings.pectoral)[:, 0].min() > 2394 / 2
    for result in analysis.results:
        assert iod_errors(result.data) == []
    (state,) = (read(result) for result in analysis.results if result.kind == ResultKind.GSPS)
    window = state.SoftcopyVOILUTSequence[0]
    assert (window.WindowCenter, window.WindowWidth, window.VOILUTFunction) == (2653, 900, "SIGMOID")

    original = pydicom.dcmread(data / GE)
    reordered = changed(
        original, WindowCenter=original.WindowCenter[::-1], WindowWidth=original.WindowWidth[::-1]
    )
    for variant in (changed(original, VOILUTSequence=None), reordered):
        assert outcome_of(to_bytes(variant)) == outcome


def test_a_kind_that_cannot_be_written_leaves_the_findings_and_the_other_kinds(monkeypatch, caplog):
    def stumble(*_):
        raise OverflowError(str(VIEW.PatientName))

    monkeypatch.setattr("node.analysis.results.image.presentation_state", stumble)
    analysis = analyze_dicom(to_bytes(VIEW), EVERYTHING)
    assert (analysis.outcome.status, analysis.outcome.marks) == (Status.ANALYZED, 1)
    assert {result.kind for result in analysis.results} == set(ResultKind) - STUDY_KINDS - {"gsps"}
    assert "The gsps result of this image could not be written (OverflowError)" in analysis.outcome.notes
    assert str(VIEW.PatientName) not in caplog.text
