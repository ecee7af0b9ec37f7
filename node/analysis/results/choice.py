"""Chooses the images that a study's reports account for."""

import io
from collections.abc import Sequence

from pydicom import Dataset

from node.analysis.outcome import ReportedImage
from node.dicom.header import read_header
from node.dicom.purpose import is_for_processing, is_synthesized, why_not_a_mammogram
from node.dicom.values import items, text
from node.dicom.views import modifiers_of, side_of, view_of


def reported_images(images: Sequence[ReportedImage]) -> list[ReportedImage]:
    """The mammograms, with an exposure that came in both forms only as its For Presentation image."""
    parsed = [(image, read_header(io.BytesIO(image.header))) for image in images if image.header]
    mammograms = [(image, header) for image, header in parsed if not why_not_a_mammogram(header)]
    presented = [header for _, header in mammograms if not is_for_processing(header)]
    return [
        image
        for image, header in mammograms
        if not (is_for_processing(header) and any(_are_twins(header, other) for other in presented))
    ]


def _are_twins(raw: Dataset, presented: Dataset) -> bool:
    """By the link that the standard provides; failing that, by side, view and the moment of exposure."""
    links = {text(item, "ReferencedSOPInstanceUID") for item in items(presented, "SourceImageSequence")}
    if text(raw, "SOPInstanceUID") in links:
        return True
    if any(
        describe(raw) != describe(presented) for describe in (side_of, view_of, modifiers_of, is_synthesized)
    ):
        return False
    for keyword in ("IrradiationEventUID", "AcquisitionTime"):
        if text(raw, keyword) and text(presented, keyword):
            return text(raw, keyword) == text(presented, keyword)
    return bool(side_of(raw) and view_of(raw)) and not any(links)
