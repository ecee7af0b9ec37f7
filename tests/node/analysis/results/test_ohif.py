"""A real study in Orthanc, looked at in OHIF. Set MAMMONODE_SCREENSHOTS to a folder to see what the checks saw."""

import os
from dataclasses import dataclass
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
from node.records import AnalysisOptions, ResultKind
from pipeline.outlines import fill_outline
from tests.support.dicom_files import cells_of, changed, to_bytes, wrap_picture
from tests.support.needs import wait_for
from tests.support.ohif import run_ohif
from tests.support.readback import read

pytestmark = pytest.mark.slow

# One patient of the training split, with a cluster in the left breast. The first view is made one to skip.
VIEWS = {("R", "CC"): 22670442, ("L", "CC"): 22670465, ("R", "MLO"): 22670488, ("L", "MLO"): 22670511}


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


@pytest.fixture(scope="module")
def ohif(data, tmp_path_factory):
    with run_ohif(tmp_path_factory.mktemp("orthanc")) as running:
        yield running


@pytest.fixture(scope="module", params=["a series each", "one series"])
def stored_study(request, data, ohif):
    orthanc, open_study = ohif
    shared = request.param == "one series"
    images = []
    for number, ((side, view), name) in enumerate(VIEWS.items(), 1):
        dataset = wrap_picture(data / "inbreast" / f"{name}.png", side, view, 0.1138, seed=shared)
        series = {"SeriesInstanceUID": "1.2.3", "SeriesNumber": 1, "InstanceNumber": number} if shared else {}
        dataset = changed(dataset, PaddleDescription="SPOT" if number == 1 else None, **series)
        images.append(
            Image(dataset, analyze_dicom(to_bytes(dataset), AnalysisOptions(kinds={ResultKind.SEG})))
        )
    reported = [
        ReportedImage(header=identify(each.dataset).header, outcome=each.analysis.outcome) for each in images
    ]
    reports = [write_report(kind, reported) for kind in (ResultKind.MEASUREMENT_SR, ResultKind.CAD_SR)]
    results = [*reports, *(result for each in images for result in each.analysis.results)]
    for file in [*(to_bytes(each.dataset) for each in images), *(result.data for result in results)]:
        orthanc.http.post("/instances", content=file).raise_for_status()
    open_viewer = partial(open_study, dataset.StudyInstanceUID, len(images) + len(results))
    return open_viewer, images, read(reports[0]).SeriesDescription, shared


@pytest.fixture
def study(stored_study):
    """A fresh viewer, the images, the report's description, and whether they share a series."""
    open_viewer, *rest = stored_study
    viewer = open_viewer()
    yield viewer, *rest
    viewer.page.close()


class NotDrawnError(AssertionError):
    """The viewer did not come to show what was expected."""


def look(viewer, name, is_ready):
    """The picture, once drawing has finished."""
    try:
        (picture,) = wait_for(lambda: [picture] if is_ready(picture := viewer.picture()) else None, 90)
    except AssertionError:
        raise NotDrawnError(name) from None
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
    return [*anatomy, *(mark.outline for mark in image.findings.marks)]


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


def test_the_report_draws_each_shape_on_its_own_image(stored_study):
    """OHIF can put a replaced viewport's late image in its successor, and a reader then opens the study again."""
    open_viewer, *rest = stored_study
    for tries_left in (2, 1, 0):
        viewer = open_viewer()
        try:
            return check_the_report(viewer, *rest)
        except NotDrawnError:
            if not tries_left:
                raise
        finally:
            viewer.page.close()
    return None


def check_the_report(viewer, images, description, shared):
    assert images[3].findings.marks and images[3].findings.pectoral and images[0].findings is None
    # On a busy machine OHIF misplaces the shapes of an image that it has not fetched yet.
    for number, image in enumerate(images):
        viewer.show(number, image.dataset.SOPInstanceUID)
    viewer.load(description)
    for number, image in enumerate(images):
        viewer.show(number, image.dataset.SOPInstanceUID)

        def is_drawn(picture, image=image):
            return all(drawn_share(picture, image, outline) > 0.97 for outline in outlines_of(image))

        picture = look(viewer, f"{shared}-{image.dataset.SeriesDescription}-report", is_drawn)
        assert image_shown(picture, images) is image
        assert viewer.outline_count() == len(outlines_of(image))
        assert ("Not analyzed: A spot compression view" in viewer.words_on_image()) == (image is images[0])
    assert viewer.errors == []


def test_masks_are_drawn_on_their_own_image_or_not_at_all(study):
    """In a shared series, OHIF ties a SEG to the first image if the SEG's header reaches it first."""
    viewer, images, _, shared = study
    segs = {read(result).SeriesDescription: image for image in images for result in image.analysis.results}
    loadable = [
        name for name, image in segs.items() if viewer.ties_seg_to(name, image.dataset.SOPInstanceUID)
    ]
    assert len(segs) == 3 and (shared or len(loadable) == 3)
    for name in loadable:
        viewer.load(name)
        picture = look(viewer, f"{shared}-{name}", partial(tints_match, image=segs[name]))
        assert image_shown(picture, images) is segs[name]
    assert viewer.errors == []
    for name in sorted(segs.keys() - loadable):
        viewer.fail_to_load(name)
        picture = look(viewer, f"{shared}-{name}", lambda picture: True)
        tinted = np.logical_or(*tints(picture))
        if tinted.mean() > 0.01:  # the last mask that did load is still there
            shown = image_shown(picture, images)
            assert shown.findings and tinted[~shown.mask(shown.findings.breast, picture)].mean() < 0.03
