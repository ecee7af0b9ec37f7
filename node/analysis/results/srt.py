"""Gives a result the SNOMED-RT codes that DICOM used until 2019, for readers that know no others."""

from pydicom.sr.coding import snomed_mapping

from node.analysis.results import concepts
from node.dicom.encoding import Attributes, code_sequence

_LEFT_OUT = code_sequence(concepts.PROCEDURE)  # optional, and PixelMed's validator refuses its SRT code


def with_srt_codes(attributes: Attributes) -> Attributes:
    """The meanings stay."""
    if attributes.get("CodingSchemeDesignator") == "SCT":
        older = snomed_mapping["SCT"][attributes["CodeValue"]]
        return {**attributes, "CodeValue": older, "CodingSchemeDesignator": "SRT"}
    sequences = {
        keyword: [with_srt_codes(item) for item in value if item.get("ConceptCodeSequence") != _LEFT_OUT]
        for keyword, value in attributes.items()
        if isinstance(value, list)
    }
    return {**attributes, **sequences}
