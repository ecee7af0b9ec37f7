"""The Secondary Capture of one image: the overlay, pixel for pixel, for viewers that draw nothing else."""

from typing import Any

from node import RESEARCH_USE
from node.analysis.results.document import image_comments
from node.analysis.results.overlay import draw_overlay
from node.analysis.results.source import Source
from node.dicom.encoding import decimal
from pipeline.records import Findings, Mammogram


def capture(source: Source, findings: Findings, mammogram: Mammogram) -> dict[str, Any]:
    return {
        "ImageType": ("DERIVED", "SECONDARY"),
        "ConversionType": "WSD",
        "DerivationDescription": f"CAD marks burned in. Not for diagnosis. {RESEARCH_USE}",
        "SourceImageSequence": [{**source.reference, "SpatialLocationsPreserved": "YES"}],
        "ImageComments": image_comments(source),
        **source.body_part,
        "PatientOrientation": source.orientation or None,
        "PixelSpacing": tuple(map(decimal, mammogram.spacing_mm)),
        "BurnedInAnnotation": "YES",  # the source's own labels may name the patient
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "RGB",
        "PlanarConfiguration": 0,
        "Rows": source.shape[0],
        "Columns": source.shape[1],
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
        "PixelData": draw_overlay(mammogram, findings, source.outcome.notes, source.name).tobytes(),
    }
