"""The generated study in Orthanc, read in OHIF by the steps of docs/viewers.md.

Set MAMMONODE_SCREENSHOTS to a folder to see what the checks saw.
"""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
from pydicom import Dataset

from node.analysis.identity import identify
from node.analysis.image import analyze_dicom
from node.analysis.outcome import Analysis, ReportedImage
from node.analysis.results.study import write_report
from node.cli.demo.phantom import STANDARD_VIEWS, generate_view
from node.records import AnalysisOptions, ResultKind
from pipeline.outlines import fill_outline
from pipeline.records import Unsearched
from tests.support.dicom_files import cells_of, changed, to_bytes
from tests.support.needs import wait_for
from tests.support.ohif import run_ohif
from tests.support.readback import read

pytestmark = pytest.mark.slow

UNSEARCHED = Unsearched(share=0.1, regions=(((500.0, 700.0), (750.0, 700.0), (750.0, 900.0)),))


@dataclass
class Image:
    dataset: Dataset
    analysis: Analysis

    @property
    def findings(self):
        return self.analysis.outcome.findings

    def scaled(self, outline, picture):
        return (np.array(outline) + 0.5) * picture.shape[0] / self.dataset.Rows - 0.5

    def mask(self, outline, picture):
        return fill_outline(outline and self.scaled(outline, picture), picture.shape[:2])


@dataclass
class Study:
    images: list[Image]
    masks: list[tuple[Dataset, Image]]
    report: Dataset
    files: list[Dataset]


@pytest.fixture(scope="module")
def ohif(tmp_path_factory):
    with run_ohif(tmp_path_factory.mktemp("orthanc")) as running:
        yield running


@pytest.fixture
def open_viewer(ohif):
    viewers = []

    def opened(study, late=()):
        viewers.append(ohif[1](study.files, late))
        return viewers[-1]

    yield opened
    for viewer in viewers:
        viewer.page.close()


@pytest.fixture(scope="module")
def series_each(ohif):
    return store(ohif[0], [analyze(generate_view(*view)) for view in STANDARD_VIEWS])


@pytest.fixture(scope="module")
def one_series(ohif):
    """Its first view is not analyzed, and its third is only partly searched."""
    series = {"SeriesInstanceUID": "1.2.3", "SeriesNumber": 1}
    views = [
        changed(generate_view(*view, seed=1), InstanceNumber=number, **series)
        for number, view in enumerate(STANDARD_VIEWS, 1)
    ]
    views[0].ImageType = ["ORIGINAL", "PRIMARY", "STEREO"]
    images = list(map(analyze, views))
    third = images[2].analysis
    outcome = third.outcome.model_copy(
        update={"findings": replace(images[2].findings, unsearched=UNSEARCHED)}
    )
    images[2].analysis = Analysis(outcome=outcome)
    return store(ohif[0], images)


def analyze(dataset):
    return Image(dataset, analyze_dicom(to_bytes(dataset), AnalysisOptions(kinds={ResultKind.SEG})))


def store(orthanc, images):
    reported = [
        ReportedImage(header=identify(each.dataset).header, outcome=each.analysis.outcome) for each in images
    ]
    reports = [read(write_report(kind, reported)) for kind in (ResultKind.MEASUREMENT_SR, ResultKind.CAD_SR)]
    masks = [(read(result), image) for image in images for result in image.analysis.results]
    files = [*(each.dataset for each in images), *reports, *(seg for seg, _ in masks)]
    for file in files:
        orthanc.http.post("/instances", content=to_bytes(file)).raise_for_status()
    return Study(images, masks, reports[0], files)


def look(viewer, name, is_ready):
    """The picture, once drawing has finished."""
    try:
        (picture,) = wait_for(lambda: [picture] if is_ready(picture := viewer.picture()) else None)
    finally:
        if folder := os.environ.get("MAMMONODE_SCREENSHOTS"):
            viewer.page.screenshot(path=Path(folder, f"{name}.png"))
    return picture


def image_shown(picture, images):
    """By the pixels: tints and lines leave the tissue's own pattern recognisable."""

    def texture(grey):
        small = cv2.resize(grey.astype(np.float32), (150, 200), interpolation=cv2.INTER_AREA)
        return (small - cv2.GaussianBlur(small, (0, 0), 3)).clip(-6, 6).ravel()

    shown = texture(picture.min(axis=2))
    likeness = [np.corrcoef(shown, texture(cells_of(each.dataset) >> 4))[0, 1] for each in images]
    return images[np.argmax(likeness)] if max(likeness) > 0.4 else None


def yellow(picture):
    return (picture[..., 0] - picture[..., 2] > 80) & (picture[..., 1] - picture[..., 2] > 80)


def drawn_share(picture, image, outline):
    """How much of the outline has a line within two screen pixels, away from the image's edge."""
    path = np.zeros(picture.shape[:2], np.uint8)
    cv2.polylines(path, [np.rint(image.scaled(outline, picture)).astype(np.int32)], True, 1)
    near_a_line = cv2.dilate(yellow(picture).view(np.uint8), np.ones((5, 5)))
    return near_a_line[3:-3, 3:-3][path[3:-3, 3:-3] == 1].mean()


def outlines_of(image):
    if image.findings is None:
        rows, columns = image.dataset.Rows, image.dataset.Columns
        return [np.multiply([(0.02, 0.02), (0.98, 0.02), (0.98, 0.98), (0.02, 0.98)], (columns, rows))]
    anatomy = [each for each in (image.findings.breast, image.findings.pectoral) if each]
    unsearched = image.findings.unsearched.regions if image.findings.unsearched else ()
    return [*anatomy, *unsearched, *(mark.outline for mark in image.findings.marks)]


def overlap(first, second):
    return (first & second).sum() / max((first | second).sum(), 1)


def tints(picture):
    red, green, blue = np.moveaxis(picture, 2, 0)
    return (blue - red > 15) & (blue > green), (green - red > 15) & (green > blue)


def tints_match(picture, image):
    blue, green = tints(picture)
    breast, muscle = (
        image.mask(outline, picture) for outline in (image.findings.breast, image.findings.pectoral)
    )
    return overlap(blue | green, breast) > 0.95 and (not muscle.any() or overlap(green, muscle) > 0.9)


def has_its_outlines(picture, image):
    return all(drawn_share(picture, image, outline) > 0.97 for outline in outlines_of(image))


both_layouts = pytest.mark.parametrize("layout", ["series_each", "one_series"])


@both_layouts
def test_the_report_draws_each_shape_on_its_own_image(layout, request, open_viewer):
    study = request.getfixturevalue(layout)
    viewer = open_viewer(study)
    viewer.load(study.report.SeriesDescription)
    for number, image in enumerate(study.images):
        viewer.show(number, image.dataset.SOPInstanceUID)
        picture = look(viewer, f"{layout}-{number}-marks", partial(has_its_outlines, image=image))
        assert image_shown(picture, study.images) is image
        assert viewer.outline_count() == len(outlines_of(image))
        words = viewer.words_on_image()
        assert ("Not analyzed" in words) == (image.findings is None)
        assert ("could not be searched" in words) == bool(image.findings and image.findings.unsearched)
    listed = [row.partition("Left breast")[0] for row in viewer.measurements() if "seen in both views" in row]
    assert [row.lstrip("0123456789") for row in listed] == ["L CC Lesion 1: ", "L MLO Lesion 1: "]
    look(viewer, f"{layout}-panel", partial(has_its_outlines, image=study.images[-1]))
    assert viewer.errors == []


@both_layouts
def test_every_mask_loads_on_its_own_image(layout, request, open_viewer):
    study = request.getfixturevalue(layout)
    viewer = open_viewer(study, late=[seg for seg, _ in study.masks if layout == "one_series"])
    assert len(study.masks) >= 2
    for number, (seg, image) in enumerate(study.masks):
        viewer.load(seg.SeriesDescription)
        picture = look(viewer, f"{layout}-{number}-masks", partial(tints_match, image=image))
        assert image_shown(picture, study.images) is image
    assert viewer.errors == []


def test_a_mask_that_ohif_ties_to_the_first_image_of_its_series_is_not_drawn_there(one_series, open_viewer):
    viewer = open_viewer(one_series, late=[image.dataset for image in one_series.images])
    with viewer.page.expect_console_message(lambda message: "not present in stack" in message.text):
        viewer.load(one_series.masks[-1][0].SeriesDescription)
    picture = look(viewer, "tied-to-the-first", lambda picture: image_shown(picture, one_series.images))
    assert image_shown(picture, one_series.images) is one_series.images[0]
    assert not np.logical_or(*tints(picture))[3:-3, 3:-3].any()  # the pane has a blue border
