import numpy as np
import pydicom

from node.analysis.exam import Wholeness, part_in, wholeness
from node.analysis.identity import identify
from node.analysis.image import analyze_dicom
from node.cli.demo.phantom import SMALL_SHAPE, SMALL_SPACING_MM, generate_study, generate_view, planted_specks
from node.records import AnalysisOptions
from tests.support.validators import iod_errors


def test_four_valid_views_of_one_study(tmp_path):
    paths = generate_study(tmp_path, shape=SMALL_SHAPE, spacing_mm=SMALL_SPACING_MM)
    identities = [identify(pydicom.dcmread(path)) for path in paths]
    assert wholeness([part_in(each.header) for each in identities]) is Wholeness.WHOLE
    assert len({each.study_uid for each in identities}) == 1
    assert [iod_errors(path.read_bytes()) for path in paths] == [[]] * 4


def test_the_seed_decides_everything():
    first, again, other = (generate_view(seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert all(
        first[each] != other[each]
        for each in ("PixelData", "PatientID", "StudyInstanceUID", "SOPInstanceUID")
    )


def test_the_shipped_method_finds_the_planted_cluster_and_the_muscle_and_nothing_else(tmp_path):
    for path in generate_study(tmp_path, shape=SMALL_SHAPE, spacing_mm=SMALL_SPACING_MM):
        findings = analyze_dicom(path.read_bytes(), AnalysisOptions()).outcome.findings
        side, view = path.stem[0], path.stem[1:]
        planted = [speck.center for speck in planted_specks(side, view)]
        assert bool(findings.pectoral) == (view == "MLO") and len(findings.marks) == bool(planted)
        assert all(np.hypot(*(mark.center - np.mean(planted, axis=0))) < 15 for mark in findings.marks)
