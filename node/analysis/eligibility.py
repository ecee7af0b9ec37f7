"""Which mammograms the methods were not made for. These are kept, reported as not analyzed, and say why."""

from pydicom import Dataset

from node.dicom.kinds import WORDS, kinds_of, why_a_special_view
from node.dicom.pixels import DicomFile
from node.dicom.spacing import Spacing, unreadable_spacing
from node.dicom.syntaxes import LOSSLESS_SYNTAXES, MAYBE_LOSSY_SYNTAXES, syntax_of
from node.dicom.values import text
from node.records import AnalysisOptions, ImageKind

MIN_SPACING_MM, MAX_SPACING_MM = 0.02, 0.25
MIN_SIDE_MM = 20.0  # no breast fits on less
MAX_SIDE_MM = 600.0  # twice the largest detector: beyond it the spacing is wrong


def why_declined(file: DicomFile, options: AnalysisOptions) -> list[str]:
    """Every reason, so that mending one does not merely uncover the next."""
    header = file.header
    reasons = [reason] if (reason := why_a_special_view(header)) else []
    for kind in kinds_of(header):
        if not options.wants(kind):
            name = WORDS[kind][0].upper() + WORDS[kind][1:]
            reasons.append(f"{name} images are analyzed only if the image kinds include {kind}")
    if file.is_lossy:
        reasons.append("Lossy compression, which can erase or invent specks")
    elif syntax_of(header) not in (*LOSSLESS_SYNTAXES, *MAYBE_LOSSY_SYNTAXES):
        reasons.append("A transfer syntax that this software does not decode")
    if text(header, "PhotometricInterpretation") not in ("MONOCHROME1", "MONOCHROME2", ""):
        reasons.append("Not a greyscale image")
    return reasons


def why_wrong_size(header: Dataset, spacing: Spacing | None, shape: tuple[int, ...]) -> str | None:
    if spacing is None and (keyword := unreadable_spacing(header)):
        return f"The pixel spacing is unreadable: {keyword} is not one or two sizes in mm"
    if spacing is None:
        return "No pixel spacing is stated, and it is never guessed"
    if ImageKind.MAGNIFIED in kinds_of(header) and not spacing.is_in_breast:
        return (
            "A magnified view whose scale is unknown: it needs Imager Pixel Spacing with a magnification factor, "
            "or a calibrated Pixel Spacing that allows for the magnification"
        )
    if not all(MIN_SPACING_MM <= mm < MAX_SPACING_MM for mm in spacing.mm):
        stated = " x ".join(dict.fromkeys(f"{mm:.3g}" for mm in spacing.mm))
        return f"A pixel spacing of {stated} mm is not from {MIN_SPACING_MM} to under {MAX_SPACING_MM} mm"
    height, width = (count * mm for count, mm in zip(shape, spacing.mm, strict=True))
    if 0 not in shape and not (min(height, width) >= MIN_SIDE_MM and max(height, width) <= MAX_SIDE_MM):
        return f"An image of {width:.3g} x {height:.3g} mm is not the size of a mammogram"
    return None
