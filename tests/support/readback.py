"""Reads result objects with pydicom alone. Points come back with the centre of `array[r, c]` at `(c, r)`."""

import io
from dataclasses import dataclass, field

import numpy as np
import pydicom
from pydicom.sr.coding import snomed_mapping

BREAST, MUSCLE, CLUSTER, CALCIFICATION = "76752008", "60005003", "129769006", "129770007"
NIPPLE, REQUIRED, OPTIONAL = "24142002", "111150", "111151"


@dataclass
class Shapes:
    """What a report draws on one image. Each cluster is its outline and its specks."""

    breast: np.ndarray | None = None
    pectoral: np.ndarray | None = None
    nipple: np.ndarray | None = None
    frame: np.ndarray | None = None  # "Not analyzed"
    clusters: list = field(default_factory=list)
    unsearched: list = field(default_factory=list)


def read(data):
    return pydicom.dcmread(io.BytesIO(getattr(data, "data", data)))


def code_in(sequence):
    """An SRT code comes back as its SCT one."""
    (code,) = sequence
    return snomed_mapping["SRT"][code.CodeValue] if code.CodingSchemeDesignator == "SRT" else code.CodeValue


def name_of(item):
    return code_in(item.ConceptNameCodeSequence) if "ConceptNameCodeSequence" in item else None


def value_of(item):
    return code_in(item.ConceptCodeSequence)


def number_in(item):
    return item.MeasuredValueSequence[0].NumericValue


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


def _certainty(finding):
    return max(map(number_in, find(finding, "111012")), default=0)


def shapes_in(report):
    """By SOP Instance UID, from either kind of report. An image's clusters come best first."""
    shapes = {}

    def on_image_of(item):
        return shapes.setdefault(image_cited(report, item.ContentSequence[0]), Shapes())

    for name, part in (("111007", "breast"), ("111045", "pectoral")):
        for outline in find(report, name):
            setattr(on_image_of(outline), part, points_of(outline))
    for finding in sorted(find(report, "111059"), key=_certainty, reverse=True):
        if value_of(finding) == NIPPLE:
            (center,) = find(finding, "111010")
            on_image_of(center).nipple = points_of(center)[0]
        elif value_of(finding) == "111099":
            (outline,) = find(finding, "111041")
            on_image_of(outline).unsearched.append(points_of(outline))
        elif value_of(finding) == CLUSTER and value_of(find(finding, "111056")[0]) == REQUIRED:
            (outline,) = find(finding, "111041")
            specks = [points_of(find(speck, "111010")[0]) for speck in find(finding, "111059")]
            on_image_of(outline).clusters.append((points_of(outline), np.concatenate(specks)))
    for group in find(report, "125007"):
        region, kind = find(group, "111030")[0], value_of(find(group, "121071")[0])
        if kind == CLUSTER:
            specks = np.concatenate([points_of(speck) for speck in find(group, CALCIFICATION)])
            on_image_of(region).clusters.append((points_of(region), specks))
        elif kind == "NOT_SEARCHED" and region.GraphicType == "POLYLINE":
            on_image_of(region).unsearched.append(points_of(region))
        elif region.GraphicType == "POLYLINE":
            part = {BREAST: "breast", MUSCLE: "pectoral", "NOT_ANALYZED": "frame"}[kind]
            setattr(on_image_of(region), part, points_of(region))
    return shapes


def masks_in(seg):
    """By the segment's SNOMED code; a segment without a frame is absent."""
    codes = {
        each.SegmentNumber: code_in(each.SegmentedPropertyTypeCodeSequence) for each in seg.SegmentSequence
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
