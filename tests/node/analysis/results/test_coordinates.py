"""From a planted cluster, through the shipped method, to the coordinates in every result object."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from node.analysis.identity import identify
from node.analysis.image import analyze_dicom
from node.analysis.outcome import ReportedImage
from node.analysis.results.overlay import MARK_COLOUR
from node.analysis.results.study import write_report
from node.cli.demo.phantom import generate_view, planted_specks
from node.dicom.syntaxes import LOSSLESS_SYNTAXES
from node.records import STUDY_KINDS, AnalysisOptions, ResultKind
from pipeline.outlines import fill_outline
from tests.support.dicom_files import cells_of, changed, to_bytes
from tests.support.readback import CLUSTER, masks_in, outlines_in, read, shapes_in


@st.composite
def planted_images(draw):
    """A dataset, and where the specks are in it."""
    spacing_mm = draw(st.sampled_from([0.07, 0.085, 0.1, 0.14]))
    where = {
        "view": draw(st.sampled_from(["CC", "MLO"])),
        "seed": draw(st.integers(0, 9)),
        "spacing_mm": spacing_mm,
    }
    where["shape"] = (round(140 / spacing_mm), round(100 / spacing_mm))
    dataset, points = generate_view(**where), np.array([speck.center for speck in planted_specks(**where)])
    pixels = cells_of(dataset)
    rows = round(pixels.shape[0] / draw(st.sampled_from([1, 1.25])))
    squeeze = pixels.shape[0] / rows
    pixels = cv2.resize(pixels, (pixels.shape[1], rows), interpolation=cv2.INTER_AREA)
    points[:, 1] = (points[:, 1] + 0.5) / squeeze - 0.5
    spacing = [round(spacing_mm * squeeze, 6), spacing_mm]
    for axis in (0, 1):
        if draw(st.booleans()):
            pixels, points[:, 1 - axis] = np.flip(pixels, axis), pixels.shape[axis] - 1 - points[:, 1 - axis]
    if draw(st.booleans()):
        pixels, points, spacing = pixels.T, points[:, ::-1], spacing[::-1]
    polarity = draw(st.sampled_from(["MONOCHROME1", "MONOCHROME2"]))
    pixels = 4095 - pixels if polarity == "MONOCHROME1" else pixels
    values = {"ImagerPixelSpacing": spacing, "PhotometricInterpretation": polarity, "PatientOrientation": ""}
    return changed(dataset, pixels, **values), points


def assert_on_the_specks(found, planted):
    distances, nearest = KDTree(planted).query(found)
    near = distances < 6  # noise that the method takes for a speck is its own tests' concern
    assert near.sum() >= 0.7 * len(planted) and distances[near].max() <= 1
    assert np.abs((found - planted[nearest])[near].mean(axis=0)).max() < 0.3  # half a pixel would show here


@pytest.mark.slow
@settings(max_examples=16)
@given(planted_images(), st.sampled_from(LOSSLESS_SYNTAXES))
def test_a_planted_cluster_is_where_every_result_says(planted_image, syntax):
    dataset, planted = planted_image
    analysis = analyze_dicom(to_bytes(dataset, syntax), AnalysisOptions(kinds=frozenset(ResultKind)))
    image = ReportedImage(header=identify(dataset).header, outcome=analysis.outcome)
    results = {
        each.kind: read(each)
        for each in [*analysis.results, *(write_report(kind, [image]) for kind in STUDY_KINDS)]
    }

    outlines = [outlines_in(results[ResultKind.GSPS], "CLUSTERS")[0]]
    for kind in STUDY_KINDS:
        outline, specks = shapes_in(results[kind])[dataset.SOPInstanceUID].clusters[0]
        assert_on_the_specks(specks, planted)
        outlines.append(outline)
    for kind in (ResultKind.SEG, ResultKind.SEG_STRICT_SRT):
        mask = masks_in(results[kind])[CLUSTER]
        assert_on_the_specks(cv2.connectedComponentsWithStats(mask.view(np.uint8))[3][1:], planted)
    drawn = (results[ResultKind.CAPTURE].pixel_array == MARK_COLOUR).all(axis=2)
    for outline in outlines:
        assert KDTree(outlines[0]).query(outline)[0].max() < 0.01
        x, y = np.rint(specks).astype(int).T
        assert fill_outline(outline, drawn.shape)[y, x].all() and not drawn[y, x].any()
        assert KDTree(np.argwhere(drawn)[:, ::-1]).query(outline)[0].max() <= 1
