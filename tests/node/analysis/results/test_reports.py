import io

import highdicom
import numpy as np
import pytest
from pydicom import Dataset, uid

from node.analysis.identity import identify
from node.analysis.image import analyze_dicom
from node.analysis.outcome import Outcome, ReportedImage
from node.analysis.results.choice import reported_images
from node.analysis.results.classes import SOP_CLASSES, ResultReference
from node.analysis.results.study import write_report
from node.cli.demo.phantom import generate_view
from node.dicom.header import read_header
from node.records import AnalysisOptions, ResultKind, Status
from tests.support.dicom_files import code, tiny_view, to_bytes
from tests.support.exams import another, as_one_frame_object, as_volume
from tests.support.findings import MODEL_HASH, analyzed, not_analyzed
from tests.support.readback import find, image_cited, read, shapes_in, value_of

both_kinds = pytest.mark.parametrize("kind", [ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR])


def uid_of(image):
    return read(image.header).SOPInstanceUID


def words_of(report):
    return (find(report, "111033")[:1] or find(report, "121106"))[-1].TextValue


def images_listed(report, name):
    detections = [each for listed in find(report, name) for each in find(listed, "111022")]
    cited = [item for each in detections for item in each.ContentSequence if "ValueType" not in item]
    return {image_cited(report, item) for item in cited}


@both_kinds
def test_shapes_are_on_their_own_image(kind, marked, clear, failed):
    images = [failed, clear[0], marked[0]]
    result = write_report(kind, images)
    report, findings = read(result), marked[0].outcome.findings
    assert (report.SOPClassUID, report.SOPInstanceUID) == (SOP_CLASSES[kind], result.sop_instance_uid)
    shapes = shapes_in(report)
    on_marked, on_clear = shapes[uid_of(marked[0])], shapes[uid_of(clear[0])]
    ((outline, specks),) = on_marked.clusters
    assert specks == pytest.approx(np.array([(each.x, each.y) for each in findings.calcifications]), abs=1e-3)
    pairs = [
        (outline, findings.marks[0].outline),
        (on_marked.breast, findings.breast),
        (on_marked.pectoral, findings.pectoral),
    ]
    for drawn, found in pairs:
        assert np.array_equal(drawn[0], drawn[-1])
        assert np.array(sorted(drawn[1:].tolist())) == pytest.approx(np.array(sorted(found)), abs=1e-3)
    assert on_clear.breast is not None and on_clear.pectoral is None and on_clear.clusters == []
    series = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert [each.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for each in series] == list(
        map(uid_of, images)
    )


@both_kinds
def test_a_report_says_what_became_of_each_image(kind, marked, clear, failed, skipped):
    report = read(write_report(kind, [marked[0], clear[0], failed, skipped]))
    words = words_of(report)
    assert words.splitlines() == [
        "Lesion 1: Left breast, not located, as the nipple was not found: 14 calcifications over 10 mm, "
        "seen in the MLO view; no other view of this breast was searched whole.",
        "L MLO: analyzed, 1 cluster marked",
        "L MLO Cluster 1: 14 calcifications, 10.0 mm, score 0.87 (lesion 1)",
        "R CC: analyzed, no cluster marked",
        "L CC: Not analyzed (failed): The pixel data is cut short",
        "R MLO: Not analyzed: A biopsy view",
        "For research use only. Not a medical device. Only calcification clusters are sought; masses are not.",
    ]
    numbers = [
        find(report, name)[0].MeasuredValueSequence[0].NumericValue
        for name in ("111038", "103339001", "111012")
    ]
    assert numbers == [14, 10.0, 87]
    assert MODEL_HASH in find(report, "111003")[0].TextValue
    assert "1 cluster, 2 not analyzed" in report.SeriesDescription


@pytest.mark.parametrize(
    ("names", "summary", "detections"),
    [
        ("clear", "111241", "111222"),
        ("clear marked", "111242", "111222"),
        ("clear failed", "111243", "111223"),
        ("marked failed", "111244", "111223"),
        ("clear skipped", "111243", "111223"),
        ("partly", "111243", "111223"),
        ("partly marked", "111244", "111223"),
        ("failed skipped", "111245", "111224"),
        ("skipped", "111245", "111224"),
    ],
)
def test_the_cad_summaries(names, summary, detections, marked, clear, failed, skipped, partly):
    images = {
        "marked": marked[0],
        "clear": clear[0],
        "failed": failed,
        "skipped": skipped,
        "partly": partly[0],
    }
    report = read(write_report(ResultKind.CAD_SR, [images[name] for name in names.split()]))
    assert (value_of(find(report, "111017")[0]), value_of(find(report, "111064")[0])) == (summary, detections)
    for listed, kinds in (
        ("111063", {"marked", "clear", "partly"}),
        ("111025", {"failed", "skipped", "partly"}),
    ):
        assert images_listed(report, listed) == {
            uid_of(images[name]) for name in kinds.intersection(names.split())
        }
    assert ("no cluster" in report.SeriesDescription) == (names == "clear")


@both_kinds
def test_a_partly_searched_image_shows_what_was_not_searched(kind, partly, marked, failed):
    report = read(write_report(kind, [partly[0]]))
    assert words_of(report).splitlines()[:2] == [
        "R CC: only partly searched, no cluster marked",
        "R CC note: About 40 % of the breast could not be searched: it is blank",
    ]
    assert report.SeriesDescription.endswith(": 1 partly searched (research use)")
    assert not find(report, "NO_CLUSTER")
    drawn = [set(map(tuple, each)) for each in shapes_in(report)[uid_of(partly[0])].unsearched]
    assert drawn == list(map(set, partly[0].outcome.findings.unsearched.regions))
    assert (
        "1 cluster, 2 incomplete"
        in read(write_report(kind, [partly[0], marked[0], failed])).SeriesDescription
    )


@both_kinds
def test_a_complete_tomosynthesis_exam_succeeds_and_names_its_kinds(kind):
    objects = []
    for plain in (generate_view("L", view) for view in ("CC", "MLO")):
        raw = another(plain, SOPClassUID=uid.DigitalMammographyXRayImageStorageForProcessing)
        objects += [plain, raw, as_one_frame_object(plain), as_volume(plain)]
    images = [
        ReportedImage(
            header=identify(each).header, outcome=analyze_dicom(to_bytes(each), AnalysisOptions()).outcome
        )
        for each in objects
    ]
    report = read(write_report(kind, reported_images(images)))
    assert report.SeriesDescription.endswith(": 1 cluster (research use)")
    assert {value_of(each) for each in find(report, "111017") + find(report, "111064")} <= {
        "111242",
        "111222",
    }
    lines = words_of(report).splitlines()
    assert {"L CC: analyzed, 1 cluster marked", "L CC (synthesized 2D): analyzed, 1 cluster marked"} <= set(
        lines
    )
    untried = [line.partition(" note")[0] for line in lines if "no real image" in line]
    assert untried == ["L CC (synthesized 2D)", "L MLO (synthesized 2D)"]


def test_only_clusters_must_be_shown(marked):
    report = read(write_report(ResultKind.CAD_SR, [marked[0]]))
    intents = {(value_of(each), value_of(each.ContentSequence[0])) for each in find(report, "111059")}
    assert intents == {("129769006", "111150"), ("129770007", "111151"), ("111100", "111151")}


def test_the_library_gives_spacing_by_direction():
    image, _ = analyzed(tiny_view(ImagerPixelSpacing=[0.2, 0.18]), [], kinds=())
    report = read(write_report(ResultKind.CAD_SR, [image]))
    horizontal, vertical = (
        find(report, name)[0].MeasuredValueSequence[0].NumericValue for name in ("111026", "111066")
    )
    assert (horizontal, vertical) == (180, 200)


def test_an_image_that_was_not_analysed_gets_a_labelled_frame(skipped):
    report = read(write_report(ResultKind.MEASUREMENT_SR, [skipped]))
    frame = shapes_in(report)[uid_of(skipped)].frame
    assert np.ptp(frame, axis=0) == pytest.approx((800, 1100), rel=0.05)
    assert (
        find(report, "NOT_ANALYZED_WHY")[0].ConceptNameCodeSequence[0].CodeMeaning
        == "Not analyzed: A biopsy view"
    )


def test_highdicom_reads_the_measurements(marked, clear):
    report = highdicom.sr.srread(
        io.BytesIO(write_report(ResultKind.MEASUREMENT_SR, [marked[0], clear[0]]).data)
    )
    groups = report.content.get_planar_roi_measurement_groups()
    assert [group.finding_type.value for group in groups] == ["129769006", "76752008", "60005003", "76752008"]
    assert [each.value for each in groups[0].get_measurements()] == [10.0, 14, 87]


@both_kinds
def test_a_cluster_below_the_operating_point_is_not_drawn(kind, marked):
    findings = marked[0].outcome.findings
    unmarked = tuple(type(each)(**vars(each) | {"marked": False}) for each in findings.clusters)
    image, _ = analyzed(tiny_view(), [], kinds=(), clusters=unmarked)
    assert shapes_in(read(write_report(kind, [image])))[uid_of(image)].clusters == []


@both_kinds
def test_a_new_report_cites_the_old_one(kind, clear):
    first = write_report(kind, [clear[0]])
    cited = ResultReference(
        sop_class_uid=first.sop_class_uid,
        sop_instance_uid=first.sop_instance_uid,
        series_uid=first.series_uid,
    )
    second = read(write_report(kind, [clear[0]], cited))
    (series,) = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == first.series_uid
    assert (
        series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        == first.sop_instance_uid
        != second.SOPInstanceUID
    )
    assert "PredecessorDocumentsSequence" not in read(first)


def raw_view(number, **values):
    return not_analyzed(
        tiny_view(
            SOPClassUID=uid.DigitalMammographyXRayImageStorageForProcessing,
            SOPInstanceUID=f"1.{number}",
            **values,
        )
    )


def test_an_exposure_in_both_forms_is_reported_once():
    link = Dataset()
    link.ReferencedSOPInstanceUID = "1.1"
    linked, unlinked = (
        not_analyzed(tiny_view(SourceImageSequence=[link])),
        not_analyzed(tiny_view(AcquisitionTime="101010")),
    )
    other_view = raw_view(3, ViewCodeSequence=[code("399162004")])
    retake = raw_view(4, AcquisitionTime="101200")
    assert reported_images([raw_view(1), linked, raw_view(2)]) == [linked, raw_view(2)]
    assert reported_images([raw_view(1, AcquisitionTime="101010"), unlinked, other_view, retake]) == [
        unlinked,
        other_view,
        retake,
    ]


def test_what_is_no_mammogram_is_not_reported(marked):
    results = [*marked[1].values(), write_report(ResultKind.CAD_SR, [marked[0]])]
    ours = [not_analyzed(read(result)) for result in results]
    screenshot = tiny_view(SOPClassUID=uid.SecondaryCaptureImageStorage, SamplesPerPixel=3)
    others = [not_analyzed(each) for each in (screenshot, tiny_view(QualityControlImage="YES"))]
    assert reported_images([*ours, marked[0], *others]) == [marked[0]]


def test_which_vendor_files_are_reported(data):
    outcome, images = Outcome(status=Status.SKIPPED), {}
    for path in sorted((data / "dicom").glob("*.dcm")):
        images[path.stem] = ReportedImage(
            header=identify(read_header(io.BytesIO(path.read_bytes()))).header, outcome=outcome
        )
    kept = reported_images(list(images.values()))
    assert [name for name, image in images.items() if image not in kept] == [
        "ge_ds_lcc_processing_tiny",
        "hologic_dbt_4frames_noise",
        "hologic_dose_sr",
        "hologic_tomo_projection_sc_header",
    ]
