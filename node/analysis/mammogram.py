"""Makes a `Mammogram` of a DICOM file, or says why it is skipped."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset

from node.analysis.eligibility import why_declined, why_wrong_size
from node.analysis.grey import calcium_bright
from node.dicom.kinds import UNTRIED, in_words, is_close_up, is_partial, kinds_of
from node.dicom.pixels import DicomFile
from node.dicom.purpose import why_not_a_mammogram
from node.dicom.spacing import Spacing, spacing_of
from node.dicom.values import text, texts
from node.dicom.views import side_of, stated_sides, view_of
from node.errors import NodeError
from node.records import AnalysisOptions, ImageKind
from pipeline.records import Mammogram, Outline


class SkippedError(NodeError):
    """Nothing is wrong with the file, but it is not something to analyze."""


@dataclass(frozen=True, kw_only=True)
class PreparedImage:
    mammogram: Mammogram
    notes: tuple[str, ...]


def spacing_for(header: Dataset, options: AnalysisOptions) -> Spacing | None:
    given = Spacing((options.spacing_mm,) * 2, "given by the user") if options.spacing_mm else None
    return spacing_of(header) or given


def read_dicom(file: DicomFile, options: AnalysisOptions) -> PreparedImage:
    header, spacing = file.header, spacing_for(file.header, options)
    if reason := why_not_a_mammogram(header):
        raise SkippedError(reason)
    file.pixel_element()  # a file that was cut short has failed, whatever its header now seems to lack
    reasons = [*why_declined(file, options), why_wrong_size(header, spacing, file.shape)]
    if spacing is None or any(reasons):
        raise SkippedError(". ".join(filter(None, reasons)))
    pixels, was_inverted = calcium_bright(file.frames[0], header)
    untried = in_words([kind for kind in kinds_of(header) if kind in UNTRIED])
    notes = {
        f"The method has had no real image of this kind: {untried}": bool(untried),
        "An implant is present": text(header, "BreastImplantPresent") == "YES",
        "A partial view": text(header, "PartialView") == "YES",
        "The pixels have more bits than the header states, and all were used": file.has_more_bits,
        "The header states two different sides": len(stated_sides(header)) > 1,
        "The air was brighter than the breast, so the grey values were inverted": was_inverted,
    }
    mammogram = Mammogram(
        pixels=pixels,
        spacing_mm=spacing.mm,
        view=view_of(header) or options.view,
        side=side_of(header) or None,
        partial=is_partial(header),
        implant=ImageKind.IMPLANT in kinds_of(header),
        # No detector is square, but padded copies are.
        unpadded=ImageKind.SECONDARY_CAPTURE not in kinds_of(header) and len(set(pixels.shape)) > 1,
    )
    return PreparedImage(mammogram=mammogram, notes=tuple(note for note, applies in notes.items() if applies))


def orientation_notes(header: Dataset, breast: Outline, shape: tuple[int, ...]) -> tuple[str, ...]:
    """The chest wall is the edge toward which Patient Orientation says posterior lies."""
    if is_close_up(header):  # collimation may keep it from every edge
        return ()
    points = np.array(breast)
    for axis, direction in enumerate(texts(header, "PatientOrientation")[:2]):
        along = points[:, axis] / shape[1 - axis]
        gap = {"A": along.min(), "P": 1 - along.max()}.get(direction[:1], 0)
        if gap > 0.15:
            return ("The breast is not at the edge where the header puts the chest wall",)
    return ()
