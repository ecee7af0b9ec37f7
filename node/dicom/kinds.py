"""The kinds of a mammogram, from its header or from the part of it that is kept for reports."""

import re
from collections.abc import Collection

from pydicom import Dataset

from node.dicom.enhanced import holder_of
from node.dicom.purpose import OTHER_CLASSES, image_type, is_for_processing, is_synthesized, sop_class_of
from node.dicom.spacing import MAX_CONTACT_FACTOR, magnification_of
from node.dicom.values import text
from node.dicom.views import modifiers_in_words, modifiers_of, side_of, view_of
from node.records import ImageKind

WORDS = {
    ImageKind.PLAIN: "plain",
    ImageKind.SYNTHESIZED: "synthesized 2D",
    ImageKind.MAGNIFIED: "magnified",
    ImageKind.SPOT: "spot compression",
    ImageKind.IMPLANT: "implant",
    ImageKind.CR: "CR",
    ImageKind.DX: "DX",
    ImageKind.FOR_PROCESSING: "For Processing",
    ImageKind.SECONDARY_CAPTURE: "Secondary Capture",
}
# No real image of these was at hand for training or tests. DX and Secondary Capture are only containers.
UNTRIED = frozenset(ImageKind) - {ImageKind.PLAIN, ImageKind.DX, ImageKind.SECONDARY_CAPTURE}
# Any other value of Image Type, such as the side that some units put there, is harmless.
_IMAGE_TYPES = {
    r"STEREO.*|TOMO_SCOUT|(PRE|POST)FIRE.*|POSTBIOPSY.*|POSTMARKER.*": "A stereotactic or biopsy view",
    r"(PRE|POST)_CONTRAST|(LOW|HIGH)_ENERGY|ADDITION|SUBTRACTION|RECOMBINED": "A contrast-enhanced view",
}


def kinds_of(header: Dataset) -> tuple[ImageKind, ...]:
    """All that apply, in the order of `ImageKind`. An image is plain if no other does."""
    modifiers = modifiers_of(header)
    paddle = text(holder_of(header, "PaddleDescription"), "PaddleDescription")
    factor = magnification_of(header)
    is_magnified = "M" in modifiers or factor > MAX_CONTACT_FACTOR
    is_magnified |= factor == 1 and "M" in modifiers_in_words(header)  # else its sizes would be wrong
    applies = {
        ImageKind.SYNTHESIZED: is_synthesized(header),
        ImageKind.MAGNIFIED: is_magnified or re.search("(?<!I)MAG", paddle),
        ImageKind.SPOT: "S" in modifiers or "SPOT" in paddle,
        ImageKind.IMPLANT: "ID" in modifiers or text(header, "BreastImplantPresent") == "YES",
        ImageKind.FOR_PROCESSING: is_for_processing(header),
    }
    stored_as = OTHER_CLASSES.get(sop_class_of(header))
    return tuple(kind for kind in ImageKind if applies.get(kind) or kind is stored_as) or (ImageKind.PLAIN,)


def in_words(kinds: Collection[ImageKind]) -> str:
    """Such as "magnified, spot compression". Empty for a plain view."""
    return ", ".join(WORDS[kind] for kind in kinds if kind is not ImageKind.PLAIN)


def is_close_up(header: Dataset) -> bool:
    """It shows a part of the breast on purpose, often with no skin line."""
    return not {ImageKind.MAGNIFIED, ImageKind.SPOT}.isdisjoint(kinds_of(header))


def is_partial(header: Dataset) -> bool:
    """A close-up, or one of the tiles of a breast that is larger than the detector."""
    return is_close_up(header) or text(header, "PartialView") == "YES"


def why_a_special_view(header: Dataset) -> str | None:
    """Views that no setting brings to analysis."""
    values = image_type(header)
    if view_of(header) == "SPECIMEN":
        return "A specimen"
    for pattern, reason in _IMAGE_TYPES.items():
        if any(re.fullmatch(pattern, value) for value in values):
            return reason
    if any(value.startswith("TOMO") for value in values) and not is_synthesized(header):
        return "A view derived from tomosynthesis that is not marked as synthesized 2D"
    if "CV" in modifiers_of(header) or side_of(header) == "B":
        return "A view of both breasts"
    return None
