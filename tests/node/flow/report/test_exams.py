"""Whole exams of each kind through a running node, each object on an association of its own."""

import pytest
from pydicom.sr.codedict import codes

from node.analysis.mammogram import read_dicom
from node.dicom.pixels import DicomFile
from node.records import AnalysisOptions
from pipeline.methods import load_method
from pipeline.names import DEFAULT_METHOD
from tests.support.close_ups import close_up
from tests.support.dicom_files import to_bytes
from tests.support.exams import another, as_close_up, as_cr, as_one_frame_object, as_synthesized, as_volume
from tests.support.node import Node
from tests.support.peers import Pacs
from tests.support.readback import find, shapes_in, value_of
from tests.support.studies import evidence, new_study

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def patient_site(tmp_path_factory):
    """Its quiet period outlasts any test."""
    with Pacs() as pacs:
        settings = {"destinations": [pacs.destination()], "study": {"quiet_seconds": 3600}}
        with Node(tmp_path_factory.mktemp("exams"), **settings) as node:
            yield node, pacs


def report_of(site, objects, views):
    """The one CAD SR, which must have the views and call none of them a failure."""
    node, pacs = site
    for each in objects:
        assert node.send(each) == [0]
    node.wait_until_idle(240)
    study_uid = views[0].StudyInstanceUID
    (report,), (_,) = (pacs.results(kind, study_uid) for kind in ("cad-sr", "measurement-sr"))
    assert evidence(report) == {view.SOPInstanceUID for view in views}
    assert len(pacs.results("seg", study_uid)) == len(views)
    (summary,) = find(report, codes.DCM.CADProcessingAndFindingsSummary.value)
    assert value_of(summary) == codes.DCM.AllAlgorithmsSucceededWithFindings.value
    return report


def marks_on(report, views):
    return [len(shapes_in(report)[view.SOPInstanceUID].clusters) for view in views]


def test_a_screening_exam_in_both_forms(patient_site):
    plain = new_study(ProtocolName="ComboHD")
    synthesized = [*map(as_synthesized, plain[:2]), *map(as_one_frame_object, plain[2:])]
    report = report_of(patient_site, [*plain, *map(as_volume, plain), *synthesized], plain + synthesized)
    assert marks_on(report, plain) == marks_on(report, synthesized)
    words = find(report, codes.DCM.ImpressionDescription.value)[0].TextValue
    assert "Lesion 1" in words and "Lesion 2" not in words
    assert words.count("no real image of this kind: synthesized 2D") == 4


def test_synthesized_views_alone_wait_only_a_moment(patient_site):
    plain = new_study()
    synthesized = list(map(as_synthesized, plain))
    report_of(patient_site, [*map(as_volume, plain), *synthesized], synthesized)


def test_a_cr_exam(patient_site):
    plates = list(map(as_cr, new_study()))
    report_of(patient_site, plates, plates)


def test_a_diagnostic_exam_with_its_raw_twins(patient_site):
    standard = new_study()
    (whole,) = (each for each in standard if (each.ImageLaterality, each.ViewPosition) == ("L", "CC"))
    mammogram = read_dicom(DicomFile.parse(to_bytes(whole)), AnalysisOptions()).mammogram
    (cluster,) = load_method(DEFAULT_METHOD)(mammogram).marks
    extra = [
        as_close_up(whole, close_up(mammogram, cluster.center, factor=1.8, surround="black")),
        as_close_up(whole, close_up(mammogram, cluster.center, paddle="round", surround="white")),
    ]
    twins = [another(view, PresentationIntentType="FOR PROCESSING") for view in extra]
    report = report_of(patient_site, twins + extra + standard, extra + standard)
    assert marks_on(report, [whole, *extra]) == [1, 1, 1]
