"""Every kind of result, with findings, without, and with a failure, against three validators."""

import numpy as np
import pytest

from node.analysis.results.classes import ResultReference
from node.analysis.results.study import write_report
from node.cli.demo.phantom import generate_view
from node.records import STUDY_KINDS, ResultKind
from tests.support.dicom_files import changed, code, to_bytes
from tests.support.findings import analyzed
from tests.support.readback import read, shapes_in
from tests.support.validators import dcmpschk_errors, dsrdump_errors, iod_errors, pixelmed_errors


@pytest.fixture(scope="module")
def results(marked, clear, failed, skipped):
    displaced = [code("R-10226", "SNM3", ViewModifierCodeSequence=[code("R-102D5", "SNM3")])]
    implant, _ = analyzed(
        changed(generate_view(), ViewCodeSequence=displaced), [(300, 500), (310, 500), (300, 510)], kinds=()
    )
    earlier = {kind: write_report(kind, [clear[0]]) for kind in STUDY_KINDS}
    reports = list(earlier.values())
    for kind, first in earlier.items():
        cited = ResultReference(
            sop_class_uid=first.sop_class_uid,
            sop_instance_uid=first.sop_instance_uid,
            series_uid=first.series_uid,
        )
        reports += [write_report(kind, [implant]), write_report(kind, [clear[0], failed, skipped], cited)]
        reports += [write_report(kind, [skipped])]
    return [*reports, *marked[1].values(), *clear[1].values()]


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
    assert verdicts == [[]] * len(results)
    assert objections and iod_errors(to_bytes(broken)) and dsrdump_errors(to_bytes(broken))


@pytest.mark.parametrize("kind", sorted(STUDY_KINDS))
def test_a_ragged_outline_is_simplified_enough_to_be_read(kind):
    turns = np.linspace(0, 2 * np.pi, 20000, endpoint=False)
    radii = 300 + np.random.default_rng(0).uniform(-3, 3, turns.size)
    ragged = tuple(zip(400 + radii * np.cos(turns), 500 + radii * np.sin(turns), strict=True))
    report = write_report(kind, [analyzed(generate_view(), [], kinds=(), breast=ragged)[0]])
    (shapes,) = shapes_in(read(report)).values()
    assert 12 < len(shapes.breast) <= 8191 and dsrdump_errors(report.data) == []
    assert np.hypot(*(shapes.breast - (400, 500)).T) == pytest.approx(300, abs=3.1)
