"""Reads result objects with pydicom alone. Points come back with the centre of `array[r, c]` at `(c, r)`."""

import io
from dataclasses import dataclass, field

import numpy as np
import pydicom

BREAST, MUSCLE, CLUSTER, CALCIFICATION = "76752008", "60005003", "129769006", "129770007"


@dataclass
class Shapes:
    """What a report draws on one image. Each cluster is its outline and its specks."""

    breast: np.ndarray | None = None
    pectoral: np.ndarray | None = None
    frame: np.ndarray | None = None  # "Not analyzed"
    clusters: list = field(default_factory=list)


def read(data):
    return pydicom.dcmread(io.BytesIO(getattr(data, "data", data)))


def name_of(item):
    return item.ConceptNameCodeSequence[0].CodeValue if "ConceptNameCodeSequence" in item else None


def value_of(item):
    return item.ConceptCodeSequence[0].CodeValue


def find(item, name):
    """Every descendant with that concept name."""
    children = item.get("ContentSequence", [])
    return [found for child in children for found in [child] * (name_of(child) == name) + find(child, name)]


def points_of(item):
    return np.reshape(item.GraphicData, (-1, 2)) - 0.5


def image_cited(report, item):
    """The SOP Instance UID that an image item, or a reference to one, stands for."""
    for number in item.get("ReferencedContentItemIdentifier", [0])[1:]:
        item = report = report.ContentSequence[number - 1]
    return item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID


def shapes_in(report):
    """By SOP Instance UID, from either kind of report."""
    shapes = {}

    def on_image_of(item):
        return shapes.setdefault(image_cited(report, item.ContentSequence[0]), Shapes())

    for name, part in (("111007", "breast"), ("111045", "pectoral")):
        for outline in find(report, name):
            setattr(on_image_of(outline), part, points_of(outline))
    for finding in find(report, "111059"):
        if value_of(finding) == CLUSTER:
            (outline,) = find(finding, "111041")
            specks = [points_of(find(speck, "111010")[0]) for speck in find(finding, "111059")]
            on_image_of(outline).clusters.append((points_of(outline), np.concatenate(specks)))
    for group in find(report, "125007"):
        region, kind = find(group, "111030")[0], value_of(find(group, "121071")[0])
        if kind == CLUSTER:
            specks = np.concatenate([points_of(speck) for speck in find(group, CALCIFICATION)])
            on_image_of(region).clusters.append((points_of(region), specks))
        elif region.GraphicType == "POLYLINE":
            part = {BREAST: "breast", MUSCLE: "pectoral", "NOT_ANALYZED": "frame"}[kind]
            setattr(on_image_of(region), part, points_of(region))
    return shapes


def masks_in(seg):
    """By the segment's SNOMED code; a segment without a frame is absent."""
    codes = {
        each.SegmentNumber: each.SegmentedPropertyTypeCodeSequence[0].CodeValue
        for each in seg.SegmentSequence
    }
    numbers = [
        each.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        for each in seg.PerFrameFunctionalGroupsSequence
    ]
    shape = (len(numbers), seg.Rows, seg.Columns)
    frames = pydicom.pixels.unpack_bits(seg.PixelData)[: np.prod(shape)].reshape(shape).astype(bool)
    return {codes[number]: frame for number, frame in zip(numbers, frames, strict=True)}


def outlines_in(state, layer):
    (annotation,) = (each for each in state.GraphicAnnotationSequence if each.GraphicLayer == layer)
    return [points_of(graphic) for graphic in annotation.get("GraphicObjectSequence", [])]
