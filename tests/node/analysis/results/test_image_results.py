import io
from dataclasses import replace

import cv2
import highdicom
import numpy as np
import pytest
from pydicom import Dataset
from scipy.spatial import KDTree

from node.analysis.results.overlay import MARK_COLOUR, UNSEARCHED_COLOUR
from node.cli.demo.phantom import planted_specks
from node.records import ResultKind
from pipeline.outlines import fill_outline
from pipeline.records import Calcification
from tests.support.dicom_files import cells_of, changed, tiny_view
from tests.support.exams import as_cr, as_one_frame_object, with_modifiers
from tests.support.findings import MODEL_HASH, analyzed
from tests.support.readback import BREAST, CALCIFICATION, CLUSTER, MUSCLE, masks_in, outlines_in, read

SEG, STRICT, GSPS, CAPTURE = ResultKind.SEG, ResultKind.SEG_STRICT, ResultKind.GSPS, ResultKind.CAPTURE


@pytest.mark.parametrize("kind", [SEG, STRICT, GSPS, CAPTURE])
def test_each_says_what_it_is_and_what_was_found(kind, marked):
    data = marked[1][kind].data
    for words in (
        "For research use only",
        "masses are not",
        "L MLO Cluster 1: 14 calcifications, 10.0 mm, score 0.87",
    ):
        assert words.encode() in data
    result, source = read(data), read(marked[0].header)
    assert MODEL_HASH in result.SoftwareVersions and source.SOPInstanceUID.encode() in data
    assert (
        result.StudyInstanceUID == source.StudyInstanceUID
        and result.SeriesInstanceUID != source.SeriesInstanceUID
    )


@pytest.mark.parametrize("kind", [SEG, STRICT])
def test_masks_whose_frames_do_not_end_on_a_byte(kind):
    image, results = analyzed(tiny_view(), [(0, 0), (112, 130), (40, 50)], kinds=[kind])
    findings, masks = image.outcome.findings, masks_in(read(results[kind]))
    assert np.array_equal(masks[BREAST], fill_outline(findings.breast, (131, 113)))
    assert np.array_equal(masks[MUSCLE], fill_outline(findings.pectoral, (131, 113)))
    assert masks[CLUSTER][[0, 130, 50], [0, 112, 40]].all() and masks[CLUSTER].sum() < 16
    seg = highdicom.seg.segread(io.BytesIO(results[kind].data))
    by_segment = seg.get_pixels_by_source_instance([read(image.header).SOPInstanceUID])[0]
    assert np.array_equal(by_segment[..., :3], np.dstack([masks[BREAST], masks[MUSCLE], masks[CLUSTER]]))


def test_segments_keep_their_numbers_when_one_is_empty(clear):
    assert list(masks_in(read(clear[1][SEG]))) == [BREAST]
    _, results = analyzed(tiny_view(), [(40, 50)], kinds=[SEG], pectoral=None)
    masks = masks_in(read(results[SEG]))
    assert list(masks) == [BREAST, CLUSTER] and masks[CLUSTER][50, 40]


@pytest.mark.parametrize("is_marked", [True, False])
def test_only_the_specks_of_a_mark_are_coded_as_a_cluster(is_marked):
    findings = analyzed(tiny_view(), [(40, 50), (45, 55), (40, 60)], kinds=())[0].outcome.findings
    specks = (*findings.calcifications, replace(findings.calcifications[0], x=90, y=20))
    clusters = (replace(findings.marks[0], marked=is_marked),)
    seg = read(analyzed(tiny_view(), [], kinds=[SEG], calcifications=specks, clusters=clusters)[1][SEG])
    masks = masks_in(seg)
    codes = [
        [code for code in (CLUSTER, CALCIFICATION) if code in masks and masks[code][each.y, each.x]]
        for each in specks
    ]
    assert codes == [[CLUSTER if is_marked else CALCIFICATION]] * 3 + [[CALCIFICATION]]
    assert (CLUSTER in masks) == is_marked == ("no cluster" not in seg.SeriesDescription)


def test_each_shows_what_was_not_searched(partly):
    regions = partly[0].outcome.findings.unsearched.regions
    results = {kind: read(result) for kind, result in partly[1].items()}
    for kind, result in results.items():
        assert result.SeriesDescription.endswith("R CC: 1 partly searched (research use)")
        assert b"About 40 % of the breast could not be searched" in partly[1][kind].data
        assert b"analyzed, no cluster" not in partly[1][kind].data
    unsearched = np.logical_or(*(fill_outline(region, (1100, 800)) for region in regions))
    assert np.array_equal(masks_in(results[SEG])["NOT_SEARCHED"], unsearched)
    assert np.array_equal([each[:-1] for each in outlines_in(results[GSPS], "NOT_SEARCHED")], regions)
    x, y = np.concatenate(regions).astype(int).T
    assert (results[CAPTURE].pixel_array[y, x] == UNSEARCHED_COLOUR).all()


@pytest.mark.parametrize(
    ("make", "name", "title"),
    [
        (as_one_frame_object, "L MLO (synthesized 2D)", "L MLO (synthesized 2D)"),
        (as_cr, "L MLO (CR)", "L MLO (CR)"),
        (
            lambda image: with_modifiers(image, "ID", "S"),
            "L MLO ID S (spot compression, implant)",
            "L MLO ID S",
        ),
    ],
)
def test_each_names_the_kind_of_its_image_and_gives_its_notes(make, name, title):
    image = make(tiny_view())
    _, results = analyzed(image, [], notes=("Any note",))
    for result in results.values():
        assert f"{name}: analyzed".encode() in result.data and b"Any note" in result.data
        assert image.SOPClassUID.encode() in result.data
    assert read(results[SEG]).SeriesDescription == f"CAD masks {title}: no cluster (research use)"
    without = analyzed(image, [], kinds=[CAPTURE])[1][CAPTURE]
    assert read(without).PixelData != read(results[CAPTURE]).PixelData


def test_a_speck_is_its_ellipse_even_in_oblong_pixels():
    speck = Calcification(x=50, y=60, score=1, length_mm=4, width_mm=0.8, angle_deg=45)
    _, results = analyzed(
        tiny_view(ImagerPixelSpacing=[0.16, 0.24]), [], kinds=[SEG], calcifications=(speck,)
    )
    y, x = np.nonzero(masks_in(read(results[SEG]))[CALCIFICATION])
    along, across = (((x - 50) * 0.24 + sign * (y - 60) * 0.16) / np.sqrt(2) for sign in (1, -1))
    assert (np.ptp(along), np.ptp(across)) == pytest.approx((4, 0.8), abs=0.5)


def test_only_the_strict_seg_goes_without_a_plane(marked):
    friendly, strict = (read(marked[1][kind]).SharedFunctionalGroupsSequence[0] for kind in (SEG, STRICT))
    assert (
        friendly.PixelMeasuresSequence[0].PixelSpacing == [0.15, 0.15]
        and "PlaneOrientationSequence" in friendly
    )
    assert "PixelMeasuresSequence" not in strict and "PlaneOrientationSequence" not in strict


def test_the_presentation_state_draws_the_outlines(marked, clear):
    state, findings = read(marked[1][GSPS]), marked[0].outcome.findings
    drawn = [*outlines_in(state, "ANATOMY"), *outlines_in(state, "CLUSTERS")]
    for polyline, outline in zip(
        drawn, [findings.breast, findings.pectoral, findings.marks[0].outline], strict=True
    ):
        assert polyline[:-1] == pytest.approx(np.array(outline), abs=1e-3)
    assert outlines_in(read(clear[1][GSPS]), "CLUSTERS") == [] and b"no cluster marked" in clear[1][GSPS].data


def test_the_presentation_state_keeps_the_images_look():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4, 0, 16])
    table.add_new("LUTData", "US", [1, 2, 300, 40000])
    view = tiny_view(
        PhotometricInterpretation="MONOCHROME1", WindowCenter=None, WindowWidth=None, VOILUTSequence=[table]
    )
    state = read(analyzed(changed(view, 4095 - cells_of(view)), [], kinds=[GSPS])[1][GSPS])
    (copied,) = state.SoftcopyVOILUTSequence[0].VOILUTSequence
    assert state.PresentationLUTShape == "INVERSE" and copied.LUTDescriptor == [4, 0, 16]
    assert np.frombuffer(copied.LUTData, "<u2").tolist() == [1, 2, 300, 40000]


@pytest.mark.parametrize(
    ("header", "vr", "descriptor"),
    [({}, "US", [40000, 40000, 16]), ({"RescaleIntercept": -100}, "SS", [4, -100, 16])],
)
def test_a_lookup_tables_descriptor_is_signed_only_if_its_input_is(header, vr, descriptor):
    table = Dataset()
    table.add_new("LUTDescriptor", vr, descriptor)
    table.add_new("LUTData", "OW", np.arange(descriptor[0], dtype="<u2").tobytes())
    view = tiny_view(WindowCenter=None, WindowWidth=None, VOILUTSequence=[table], **header)
    (copied,) = read(analyzed(view, [], kinds=[GSPS])[1][GSPS]).SoftcopyVOILUTSequence[0].VOILUTSequence
    assert (copied["LUTDescriptor"].VR, copied.LUTDescriptor) == (vr, descriptor)


def test_the_capture_draws_around_the_specks_and_not_over_them(marked):
    picture = read(marked[1][CAPTURE]).pixel_array
    assert picture.shape == (1100, 800, 3)
    drawn = KDTree(np.argwhere((picture == MARK_COLOUR).all(axis=2))[:, ::-1])
    assert drawn.query(marked[0].outcome.findings.marks[0].outline)[0].max() <= 1
    for speck in planted_specks():
        around = cv2.getRectSubPix(picture, (11, 11), speck.center).astype(int)
        assert not np.ptp(around, axis=2).any() and around[5, 5, 0] > np.median(around) + 20
