"""Every kind of result, with findings, without, and with a failure, against three validators."""

import numpy as np
import pytest

from node.analysis.results.classes import ResultReference
from node.analysis.results.study import write_report
from node.cli.demo.phantom import generate_view
from node.records import STUDY_KINDS, ResultKind
from tests.support.dicom_files import changed, code, to_bytes
from tests.support.exams import as_one_frame_object
from tests.support.findings import analyzed
from tests.support.readback import read, shapes_in
from tests.support.validators import (
    dcmpschk_errors,
    dsrdump_errors,
    iod_errors,
    pixelmed_clusters,
    pixelmed_errors,
)


@pytest.fixture(scope="module")
def results(marked, clear, failed, skipped, partly, pair):
    displaced = [code("R-10226", "SNM3", ViewModifierCodeSequence=[code("R-102D5", "SNM3")])]
    implant, _ = analyzed(
        changed(generate_view("R"), ViewCodeSequence=displaced),
        [(600, 500), (610, 500), (600, 510)],
        kinds=(),
    )
    one_frame, its_results = analyzed(as_one_frame_object(generate_view("L", "CC")))
    reports = []
    for kind in (ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR):
        first = write_report(kind, [clear[0]])
        everything = [*pair, implant, partly[0], failed, skipped]
        reports += [first, write_report(kind, everything, ResultReference.to(first))]
        reports += [write_report(kind, [skipped]), write_report(kind.in_srt, [pair[0], one_frame])]
    each_seg = {
        ResultKind.SEG: marked[1],
        ResultKind.SEG_STRICT: clear[1],
        ResultKind.SEG_SRT: its_results,
        ResultKind.SEG_STRICT_SRT: partly[1],
    }
    pictures = (ResultKind.GSPS, ResultKind.CAPTURE)
    return [*reports, *(made[kind] for seg, made in each_seg.items() for kind in (seg, *pictures))]


def test_dciodvfy(results):
    assert {result.kind for result in results} == set(ResultKind)
    assert [iod_errors(result.data) for result in results] == [[]] * len(results)


def test_dcmtk(results):
    for result in results:
        assert result.kind not in STUDY_KINDS or dsrdump_errors(result.data) == []
        assert result.kind != ResultKind.GSPS or dcmpschk_errors(result.data) == []


@pytest.mark.slow
def test_pixelmed(results):
    """The last file is broken on purpose, to show that the validators can object."""
    results = [result for result in results if result.kind not in (ResultKind.GSPS, ResultKind.CAPTURE)]
    broken = read(next(result for result in results if result.kind == ResultKind.CAD_SR))
    del broken.ContentSequence[1], broken.CompletionFlag
    *verdicts, objections = pixelmed_errors([*(result.data for result in results), to_bytes(broken)])
    assert not any(verdicts), "\n".join(line for verdict in verdicts for line in verdict)
    assert objections and iod_errors(to_bytes(broken)) and dsrdump_errors(to_bytes(broken))


@pytest.mark.slow
def test_pixelmeds_reader_knows_a_cluster_only_by_its_srt_code(pair, clear):
    reports = [
        write_report(kind, [clear[0], *pair]).data for kind in (ResultKind.CAD_SR_SRT, ResultKind.CAD_SR)
    ]
    in_srt, in_sct = pixelmed_clusters(reports)
    assert sorted(in_srt) == sorted(read(image.header).SOPInstanceUID for image in pair) and in_sct == []


def test_codes_are_in_plain_ascii_and_of_one_snomed(results):
    """pydicom's dictionary hides characters of no width in some meanings."""
    for result in results:
        codes = [each for element in read(result).iterall() if element.VR == "SQ" for each in element.value]
        codes = [each for each in codes if "CodeValue" in each]
        assert all(each.CodeMeaning.isascii() and "?" not in each.CodeMeaning for each in codes)
        schemes = {each.CodingSchemeDesignator for each in codes} & {"SCT", "SRT"}
        assert schemes == {"SRT"} if result.kind.endswith("-srt") else schemes <= {"SCT"}


@pytest.mark.parametrize("kind", [ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR])
def test_a_ragged_outline_is_simplified_enough_to_be_read(kind):
    turns = np.linspace(0, 2 * np.pi, 20000, endpoint=False)
    radii = 300 + np.random.default_rng(0).uniform(-3, 3, turns.size)
    ragged = tuple(zip(400 + radii * np.cos(turns), 500 + radii * np.sin(turns), strict=True))
    report = write_report(kind, [analyzed(generate_view(), [], kinds=(), breast=ragged)[0]])
    (shapes,) = shapes_in(read(report)).values()
    assert 12 < len(shapes.breast) <= 8191 and dsrdump_errors(report.data) == []
    assert np.hypot(*(shapes.breast - (400, 500)).T) == pytest.approx(300, abs=3.1)
