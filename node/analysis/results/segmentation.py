"""The Segmentation of one image: the breast, the pectoral muscle and the calcifications, a bit a pixel."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pydicom.sr.codedict import codes

from node import RESEARCH_USE, VERSION
from node.analysis.results import concepts
from node.analysis.results.document import image_comments
from node.analysis.results.overlay import BREAST_COLOUR, MARK_COLOUR, MUSCLE_COLOUR
from node.analysis.results.source import Source
from node.analysis.results.wording import algorithm_name
from node.dicom.encoding import IMPLEMENTATION_UID, attributes_of, dataset_of, decimal, derived_uid
from node.dicom.patient import REQUIRED_ATTRIBUTES
from node.dicom.purpose import EQUIPMENT_NAME, sop_class_of
from pipeline.outlines import fill_outline
from pipeline.records import Calcification, Findings

_SEGMENTS = (  # label, category, type and sRGB colour; the place is the segment's number
    ("Breast", concepts.ANATOMICAL_STRUCTURE, concepts.BREAST, BREAST_COLOUR),
    ("Pectoral muscle", concepts.ANATOMICAL_STRUCTURE, concepts.PECTORAL_MUSCLE, MUSCLE_COLOUR),
    ("Calcifications", concepts.ALTERED_STRUCTURE, concepts.CLUSTER, MARK_COLOUR),
)


def segmentation(
    source: Source, findings: Findings, spacing_mm: tuple[float, float], *, strict: bool
) -> dict[str, Any]:
    present = (True, bool(findings.pectoral), bool(findings.calcifications))
    attributes = _describe(source, present)
    attributes |= {
        "Rows": source.shape[0],
        "Columns": source.shape[1],
        "PixelData": _pack(_masks(findings, source.shape, spacing_mm)),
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


def _describe(source: Source, present: Sequence[bool]) -> dict[str, Any]:
    """Everything but the pixels. highdicom is shown one pixel of each segment, as it is slow with millions."""
    import highdicom  # takes half a second, which a run that writes no SEG is spared

    # highdicom would refuse or quote a sender's odd values, so it is shown none of them.
    uids = {
        keyword: derived_uid(keyword)
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
    }
    stand_in = dataset_of(
        dict.fromkeys(REQUIRED_ATTRIBUTES, "")
        | uids
        | {"SOPClassUID": sop_class_of(source.header), "Modality": "MG", "Rows": 1, "Columns": 1}
    )
    algorithm = highdicom.AlgorithmIdentificationSequence(
        algorithm_name(source.outcome), codes.DCM.ArtificialIntelligence, source.outcome.model_hash or VERSION
    )
    descriptions = [
        highdicom.seg.SegmentDescription(
            number,
            label,
            category,
            kind,
            "AUTOMATIC",
            algorithm,
            display_color=highdicom.color.CIELabColor.from_rgb(*colour),
        )
        for number, (label, category, kind, colour) in enumerate(_SEGMENTS, 1)
    ]
    dataset = highdicom.seg.Segmentation(
        source_images=[stand_in],
        pixel_array=np.array(present, np.uint8).reshape(1, 1, 1, -1),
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
    return _with_uids(attributes_of(dataset), {uid: source.uid(keyword) for keyword, uid in uids.items()})


def _with_uids(attributes: dict[str, Any], real: dict[str, bytes]) -> dict[str, Any]:
    def replaced(value: Any) -> Any:
        if isinstance(value, list):
            return [_with_uids(item, real) for item in value]
        return real.get(value, value) if isinstance(value, str) else value

    return {keyword: replaced(value) for keyword, value in attributes.items()}


def _masks(
    findings: Findings, shape: tuple[int, int], spacing_mm: tuple[float, float]
) -> Iterable[np.ndarray]:
    yield fill_outline(findings.breast, shape)
    if findings.pectoral:
        yield fill_outline(findings.pectoral, shape)
    if findings.calcifications:
        mask = np.zeros(shape, bool)
        for speck in findings.calcifications:
            _fill_speck(mask, speck, spacing_mm)
        yield mask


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
