"""The Segmentation of one image: the breast, the pectoral muscle and the calcifications, a bit a pixel."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import DigitalMammographyXRayImageStorageForPresentation

from node import RESEARCH_USE, VERSION
from node.analysis.results import concepts
from node.analysis.results.document import image_comments
from node.analysis.results.overlay import BREAST_COLOUR, MARK_COLOUR, MUSCLE_COLOUR, UNSEARCHED_COLOUR
from node.analysis.results.source import Source
from node.analysis.results.wording import algorithm_name
from node.dicom.encoding import IMPLEMENTATION_UID, attributes_of, dataset_of, decimal, derived_uid
from node.dicom.patient import REQUIRED_ATTRIBUTES
from node.dicom.purpose import EQUIPMENT_NAME
from pipeline.outlines import fill_outline
from pipeline.records import Calcification, Findings, Outline

_OTHERS_COLOUR = (200, 130, 255)


class _Segment(NamedTuple):
    label: str
    category: Code
    kind: Code
    colour: tuple[int, int, int]  # sRGB
    outlines: Sequence[Outline] = ()
    specks: Sequence[Calcification] = ()

    @property
    def has_a_frame(self) -> bool:
        return bool(self.outlines or self.specks)


def segmentation(
    source: Source, findings: Findings, spacing_mm: tuple[float, float], *, strict: bool
) -> dict[str, Any]:
    segments = _segments(findings)
    masks = (_mask(each, source.shape, spacing_mm) for each in segments if each.has_a_frame)
    attributes = _describe(source, segments)
    attributes |= {
        "Rows": source.shape[0],
        "Columns": source.shape[1],
        "PixelData": _pack(masks),
        "SegmentsOverlap": "YES",
        "PatientOrientation": source.orientation or None,
        "ImageComments": image_comments(source),
    }
    if not strict:
        # OHIF draws nothing without these, which PS3.3 A.51.5 allows only with a frame of reference.
        # highdicom cannot read pixel measures that lack a thickness.
        attributes["SharedFunctionalGroupsSequence"][0] |= {
            "PixelMeasuresSequence": [{"PixelSpacing": tuple(map(decimal, spacing_mm)), "SliceThickness": 1}],
            "PlaneOrientationSequence": [{"ImageOrientationPatient": (1, 0, 0, 0, 1, 0)}],
        }
    return attributes


def _segments(findings: Findings) -> list[_Segment]:
    """A segment's place is its number, which stays the same when another is empty."""
    marked = dict.fromkeys(speck for cluster in findings.marks for speck in cluster.calcifications)
    others = [speck for speck in findings.calcifications if speck not in marked]
    anatomy, altered = concepts.ANATOMICAL_STRUCTURE, concepts.ALTERED_STRUCTURE
    muscle = [findings.pectoral] if findings.pectoral else []
    segments = [
        _Segment("Breast", anatomy, concepts.BREAST, BREAST_COLOUR, [findings.breast]),
        _Segment("Pectoral muscle", anatomy, concepts.PECTORAL_MUSCLE, MUSCLE_COLOUR, muscle),
        _Segment("Marked clusters", altered, concepts.CLUSTER, MARK_COLOUR, specks=list(marked)),
        _Segment("Other calcifications", altered, concepts.CALCIFICATION, _OTHERS_COLOUR, specks=others),
    ]
    if unsearched := findings.unsearched:
        spatial, kind = codes.SCT.SpatialAndRelationalConcept, concepts.NOT_SEARCHED
        segments.append(_Segment(kind.meaning, spatial, kind, UNSEARCHED_COLOUR, unsearched.regions))
    return segments


def _describe(source: Source, segments: Sequence[_Segment]) -> dict[str, Any]:
    """Everything but the pixels. highdicom is shown one pixel of each segment, as it is slow with millions."""
    import highdicom  # takes half a second, which a run that writes no SEG is spared

    # highdicom would refuse or quote a sender's odd values, so it is shown none of them.
    uids = {
        keyword: derived_uid(keyword)
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
    }
    sop_class = DigitalMammographyXRayImageStorageForPresentation
    stand_in = dataset_of(
        dict.fromkeys(REQUIRED_ATTRIBUTES, "")
        | uids
        | {"SOPClassUID": sop_class, "Modality": "MG", "Rows": 1, "Columns": 1}
    )
    algorithm = highdicom.AlgorithmIdentificationSequence(
        algorithm_name(source.outcome), codes.DCM.ArtificialIntelligence, source.outcome.model_hash or VERSION
    )
    descriptions = [
        highdicom.seg.SegmentDescription(
            number,
            segment.label,
            segment.category,
            segment.kind,
            "AUTOMATIC",
            algorithm,
            display_color=highdicom.color.CIELabColor.from_rgb(*segment.colour),
        )
        for number, segment in enumerate(segments, 1)
    ]
    dataset = highdicom.seg.Segmentation(
        source_images=[stand_in],
        pixel_array=np.array([each.has_a_frame for each in segments], np.uint8).reshape(1, 1, 1, -1),
        segmentation_type="BINARY",
        segment_descriptions=descriptions,
        series_instance_uid=IMPLEMENTATION_UID,
        series_number=1,
        sop_instance_uid=IMPLEMENTATION_UID,
        instance_number=1,
        manufacturer=EQUIPMENT_NAME,
        manufacturer_model_name=EQUIPMENT_NAME,
        software_versions=VERSION,
        device_serial_number="none",
        content_label="CAD",
        content_description=RESEARCH_USE,
    )
    real = {uid: source.uid(keyword) for keyword, uid in uids.items()}
    return _with_uids(attributes_of(dataset), real | {sop_class: source.reference["ReferencedSOPClassUID"]})


def _with_uids(attributes: dict[str, Any], real: dict[str, bytes]) -> dict[str, Any]:
    def replaced(value: Any) -> Any:
        if isinstance(value, list):
            return [_with_uids(item, real) for item in value]
        return real.get(value, value) if isinstance(value, str) else value

    return {keyword: replaced(value) for keyword, value in attributes.items()}


def _mask(segment: _Segment, shape: tuple[int, int], spacing_mm: tuple[float, float]) -> np.ndarray:
    mask = np.zeros(shape, bool)
    for outline in segment.outlines:
        mask |= fill_outline(outline, shape)
    for speck in segment.specks:
        _fill_speck(mask, speck, spacing_mm)
    return mask


def _fill_speck(mask: np.ndarray, speck: Calcification, spacing_mm: tuple[float, float]) -> None:
    """The pixels whose centres lie in its ellipse, and always the nearest one."""
    last = np.subtract(mask.shape, 1)
    row, column = np.rint((speck.y, speck.x)).astype(int).clip(0, last)
    reach = math.ceil(speck.length_mm / 2 / min(spacing_mm)) + 1
    rows = slice(max(row - reach, 0), min(row + reach, last[0]) + 1)
    columns = slice(max(column - reach, 0), min(column + reach, last[1]) + 1)
    y, x = np.ogrid[rows, columns]
    offset_mm = (x - speck.x) * spacing_mm[1] + 1j * (y - speck.y) * spacing_mm[0]
    turned = offset_mm * np.exp(-1j * math.radians(speck.angle_deg))
    length_mm, width_mm = max(speck.length_mm, *spacing_mm), max(speck.width_mm, *spacing_mm)
    mask[rows, columns] |= np.hypot(turned.real / length_mm, turned.imag / width_mm) <= 0.5
    mask[row, column] = True


def _pack(masks: Iterable[np.ndarray]) -> bytes:
    """Frames follow each other with no padding between them (PS3.5 8.1.1)."""
    packed = []
    left_over = np.empty(0, bool)
    for mask in masks:
        bits = np.concatenate([left_over, mask.ravel()]) if left_over.size else mask.ravel()
        whole = bits.size - bits.size % 8
        packed.append(np.packbits(bits[:whole], bitorder="little"))
        left_over = bits[whole:].copy()
    return b"".join(part.data for part in [*packed, np.packbits(left_over, bitorder="little")])
