"""Which mammograms the methods were not made for. These are kept, reported as not analyzed, and say why."""

import re

from pydicom import Dataset

from node.dicom.purpose import OTHER_CLASSES, is_for_processing, sop_class_of
from node.dicom.spacing import Spacing, magnification_of
from node.dicom.syntaxes import LOSSLESS_SYNTAXES, MAYBE_LOSSY_SYNTAXES, syntax_of
from node.dicom.values import text, texts
from node.dicom.views import modifiers_of, side_of, view_of
from node.records import AnalysisOptions

MIN_SPACING_MM, MAX_SPACING_MM = 0.02, 0.25
MIN_SIDE_MM = 20.0  # no breast fits on less
MAX_SIDE_MM = 600.0  # twice the largest detector: beyond it the spacing is wrong
MAX_MAGNIFICATION = 1.2  # contact views reach about 1.07

# Values 3 to 5 of Image Type (PS3.3 C.8.11.7.1.4), and what vendors write there.
# Any other value, such as the side that some units put there, is harmless.
_IMAGE_TYPES = {
    r"GENERATED_2D|TOMO_2D|SYNTH.*": "A synthesized 2D view",
    r"STEREO.*|TOMO_SCOUT|(PRE|POST)FIRE.*|POSTBIOPSY.*|POSTMARKER.*": "A stereotactic or biopsy view",
    r"(PRE|POST)_CONTRAST|(LOW|HIGH)_ENERGY|ADDITION|SUBTRACTION|RECOMBINED": "A contrast-enhanced view",
    r"TOMO.*": "A view derived from tomosynthesis",
}
_SYNTHESIZED_SERIES = re.compile(r"\b([CS]-?VIEW|V-?PREVIEW|INTELLIGENT 2D|INSIGHT 2D)\b")


def why_a_special_view(header: Dataset) -> str | None:
    """None for a plain contact view of one breast."""
    modifiers, paddle = modifiers_of(header), text(header, "PaddleDescription")
    if view_of(header) == "SPECIMEN":
        return "A specimen"
    for pattern, reason in _IMAGE_TYPES.items():
        if any(re.fullmatch(pattern, value) for value in texts(header, "ImageType")[2:]):
            return reason
    if _SYNTHESIZED_SERIES.search(text(header, "SeriesDescription")):
        return "A synthesized 2D view"
    if "M" in modifiers or re.search("(?<!I)MAG", paddle) or magnification_of(header) > MAX_MAGNIFICATION:
        return "A magnified view"
    if "S" in modifiers or "SPOT" in paddle:
        return "A spot compression view"
    if "CV" in modifiers or side_of(header) == "B":
        return "A view of both breasts"
    return None


def why_declined(header: Dataset, options: AnalysisOptions) -> list[str]:
    """Every reason, so that mending one does not merely uncover the next."""
    reasons = [reason] if (reason := why_a_special_view(header)) else []
    if is_for_processing(header) and not options.for_processing:
        reasons.append("A For Processing image, which is analyzed only if switched on")
    if (stored_as := OTHER_CLASSES.get(sop_class_of(header))) and not options.other_classes:
        reasons.append(f"Stored as {stored_as}, which is analyzed only if switched on")
    syntax = syntax_of(header)
    if text(header, "LossyImageCompression") in ("01", "1") or syntax in MAYBE_LOSSY_SYNTAXES:
        reasons.append("Lossy compression, which can erase or invent specks")
    elif syntax not in LOSSLESS_SYNTAXES:
        reasons.append("A transfer syntax that this software does not decode")
    if text(header, "PhotometricInterpretation") not in ("MONOCHROME1", "MONOCHROME2", ""):
        reasons.append("Not a greyscale image")
    return reasons


def why_wrong_size(spacing: Spacing | None, shape: tuple[int, ...]) -> str | None:
    if spacing is None:
        return "No pixel spacing is stated, and it is never guessed"
    if not all(MIN_SPACING_MM <= mm < MAX_SPACING_MM for mm in spacing.mm):
        stated = " x ".join(dict.fromkeys(f"{mm:.3g}" for mm in spacing.mm))
        return f"A pixel spacing of {stated} mm is not from {MIN_SPACING_MM} to under {MAX_SPACING_MM} mm"
    height, width = (count * mm for count, mm in zip(shape, spacing.mm, strict=True))
    if 0 not in shape and not (min(height, width) >= MIN_SIDE_MM and max(height, width) <= MAX_SIDE_MM):
        return f"An image of {width:.3g} x {height:.3g} mm is not the size of a mammogram"
    return None
