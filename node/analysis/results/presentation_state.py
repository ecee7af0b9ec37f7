"""The Grayscale Softcopy Presentation State of one image: outlines and labels that can be switched off."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset

from node import RESEARCH_USE
from node.analysis.results.document import date_and_time_now
from node.analysis.results.source import Source
from node.analysis.results.wording import SCOPE, describe_cluster, notes_on, verdict
from node.dicom.encoding import Attributes, Unsigned, decimal
from node.dicom.enhanced import holder_of
from node.dicom.values import items, number, raw, short, text
from pipeline.records import Findings, Outline

_COLOURS = {  # of the layers, in CIELab: blue, amber, red
    "ANATOMY": (0x9900, 0x6000, 0x6000),
    "CLUSTERS": (0xD500, 0x8500, 0xD500),
    "NOT_SEARCHED": (0x8C00, 0xC000, 0xA800),
}
_LINE_HEIGHT = 0.025  # of the display


def presentation_state(source: Source, findings: Findings, spacing_mm: tuple[float, float]) -> dict[str, Any]:
    date, time = date_and_time_now()
    area = {
        "DisplayedAreaTopLeftHandCorner": (1, 1),
        "DisplayedAreaBottomRightHandCorner": source.shape[::-1],
        "PresentationSizeMode": "SCALE TO FIT",
        "PresentationPixelSpacing": tuple(map(decimal, spacing_mm)),
    }
    labels = [
        _label(source, describe_cluster(n, each), each.outline) for n, each in enumerate(findings.marks, 1)
    ]
    lines = [
        f"{source.name}: {verdict(findings)}",
        *notes_on(findings, source.outcome.notes),
        RESEARCH_USE,
        SCOPE,
    ]
    caption = [_caption(len(lines) - n, line) for n, line in enumerate(lines)]
    annotations = [
        _annotation(source, "ANATOMY", [each for each in (findings.breast, findings.pectoral) if each], []),
        _annotation(source, "CLUSTERS", [cluster.outline for cluster in findings.marks], labels + caption),
    ]
    if findings.unsearched:
        regions = findings.unsearched.regions
        labels = [_label(source, "Not searched", region) for region in regions]
        annotations.append(_annotation(source, "NOT_SEARCHED", regions, labels))
    layers = [
        {
            "GraphicLayer": each["GraphicLayer"],
            "GraphicLayerOrder": order,
            "GraphicLayerRecommendedDisplayCIELabValue": _COLOURS[each["GraphicLayer"]],
        }
        for order, each in enumerate(annotations, 1)
    ]
    return _grey_values(source.header) | {
        "ContentLabel": "CAD",
        "ContentDescription": RESEARCH_USE,
        "ContentCreatorName": None,
        "PresentationCreationDate": date,
        "PresentationCreationTime": time,
        **source.body_part,
        "ReferencedSeriesSequence": [
            {
                "SeriesInstanceUID": source.uid("SeriesInstanceUID"),
                "ReferencedImageSequence": [source.reference],
            }
        ],
        "DisplayedAreaSelectionSequence": [area],
        "GraphicLayerSequence": layers,
        "GraphicAnnotationSequence": annotations,
    }


def _annotation(
    source: Source, layer: str, outlines: Sequence[Outline], labels: list[Attributes]
) -> Attributes:
    graphics = [
        {
            "GraphicAnnotationUnits": "PIXEL",
            "GraphicDimensions": 2,
            "NumberOfGraphicPoints": len(coordinates) // 8,
            "GraphicData": coordinates,
            "GraphicType": "POLYLINE",
            "GraphicFilled": "N",
        }
        for coordinates in map(source.polyline, outlines)
    ]
    objects = {"GraphicObjectSequence": graphics, "TextObjectSequence": labels}
    filled = {keyword: each for keyword, each in objects.items() if each}
    return {"ReferencedImageSequence": [source.reference], "GraphicLayer": layer, **filled}


def _label(source: Source, words: str, outline: Outline) -> Attributes:
    """Anchored at the outline's lowest point, so that it covers no speck."""
    return {
        "UnformattedTextValue": f"{source.label} {words}",
        "AnchorPointAnnotationUnits": "PIXEL",
        "AnchorPoint": source.coordinates(max(outline, key=lambda point: point[1])),
        "AnchorPointVisibility": "N",
    }


def _caption(from_bottom: int, words: str) -> Attributes:
    top = 1 - (from_bottom + 1) * _LINE_HEIGHT
    return {
        "UnformattedTextValue": words,
        "BoundingBoxAnnotationUnits": "DISPLAY",
        "BoundingBoxTopLeftHandCorner": (0.2, top),
        "BoundingBoxBottomRightHandCorner": (0.8, top + _LINE_HEIGHT),
        "BoundingBoxTextHorizontalJustification": "CENTER",
    }


def _grey_values(header: Dataset) -> dict[str, Any]:
    """A presentation state replaces the image's own rescale, window and polarity, so they are repeated."""
    is_inverse = text(header, "PhotometricInterpretation") == "MONOCHROME1"
    attributes: dict[str, Any] = {"PresentationLUTShape": "INVERSE" if is_inverse else "IDENTITY"}
    slope, intercept = number(header, "RescaleSlope") or 1, number(header, "RescaleIntercept") or 0
    if (slope, intercept) != (1, 0):
        attributes |= {
            "RescaleSlope": decimal(slope),
            "RescaleIntercept": decimal(intercept),
            "RescaleType": "US",
        }
    is_signed = short(header, "PixelRepresentation") == 1 or min(slope, intercept) < 0
    if window := _window(holder_of(header, "WindowCenter")) or _lookup_table(header, is_signed):
        attributes["SoftcopyVOILUTSequence"] = [window]
    return attributes


def _window(header: Dataset) -> Attributes:
    center, width = number(header, "WindowCenter"), number(header, "WindowWidth")
    if center is None or width is None or width < 1:
        return {}
    function = text(header, "VOILUTFunction")
    shape = {"VOILUTFunction": function} if function in ("SIGMOID", "LINEAR_EXACT") else {}
    return {"WindowCenter": decimal(center), "WindowWidth": decimal(width), **shape}


def _lookup_table(header: Dataset, is_signed: bool) -> Attributes:
    """The descriptor is signed only if the values that go into the table can be (PS3.3 C.11.2.1.1)."""
    order = ">u2" if header.original_encoding[1] is False else "<u2"
    for table in items(header, "VOILUTSequence")[:1]:
        descriptor, data = raw(table, "LUTDescriptor"), raw(table, "LUTData")
        if len(descriptor) == 6 and data and len(data) % 2 == 0:
            descriptor, data = (
                np.frombuffer(each, order).astype("<u2").tobytes() for each in (descriptor, data)
            )
            copied = {"LUTDescriptor": descriptor if is_signed else Unsigned(descriptor), "LUTData": data}
            return {"VOILUTSequence": [copied]}
    return {}
