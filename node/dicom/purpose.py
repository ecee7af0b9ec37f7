"""What an object is for: a mammogram that reports must account for, or something else that came along."""

import re

from pydicom import Dataset, uid

from node.dicom.enhanced import holder_of
from node.dicom.spacing import SPACING_ATTRIBUTES
from node.dicom.values import items, number, raw, short, text, texts
from node.dicom.views import stated_sides, view_of
from node.records import ImageKind

EQUIPMENT_NAME = "mammonode"
MAMMOGRAPHY_CLASSES = {
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
}
OTHER_CLASSES: dict[str, ImageKind] = {
    uid.ComputedRadiographyImageStorage: ImageKind.CR,
    uid.DigitalXRayImageStorageForPresentation: ImageKind.DX,
    uid.DigitalXRayImageStorageForProcessing: ImageKind.DX,
    uid.SecondaryCaptureImageStorage: ImageKind.SECONDARY_CAPTURE,
}
_PROCESSING_CLASSES = {
    uid.DigitalMammographyXRayImageStorageForProcessing,
    uid.DigitalXRayImageStorageForProcessing,
}
_TOMOSYNTHESIS_CLASSES = {
    uid.BreastTomosynthesisImageStorage,
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
}
_SYNTHESIZED_TYPE = re.compile(r"GENERATED_2D|TOMO_2D|INSIGHT_?2D|SYNTH.*")
_SYNTHESIZED_SERIES = re.compile(
    r"\b([CS][ -]?VIEW|V[ -]?PREVIEW|(INTELLIGENT|INSIGHT|GENERATED) ?2D|SYNTH(ETIC|ESI[SZ]ED)?|S2D)\b"
)
_BREAST = re.compile(r"BREAST|MAMM[AO]|^(76752008|T-040[0-3]0)$")  # in words, or as a code


def sop_class_of(header: Dataset) -> str:
    return text(header, "SOPClassUID") or text(
        getattr(header, "file_meta", header), "MediaStorageSOPClassUID"
    )


def is_for_processing(header: Dataset) -> bool:
    return (
        sop_class_of(header) in _PROCESSING_CLASSES
        or text(header, "PresentationIntentType") == "FOR PROCESSING"
    )


def image_type(header: Dataset) -> list[str]:
    """Values 3 to 5 of Image Type (PS3.3 C.8.11.7.1.4), with whatever else vendors write there."""
    return texts(header, "ImageType")[2:]


def is_synthesized(header: Dataset) -> bool:
    values = [*image_type(header), *texts(holder_of(header, "FrameType"), "FrameType")[2:]]
    series = text(header, "SeriesDescription").replace("_", " ")
    return any(map(_SYNTHESIZED_TYPE.fullmatch, values)) or bool(_SYNTHESIZED_SERIES.search(series))


def is_tomosynthesis(header: Dataset) -> bool:
    """A volume, its slices or its projections, in any of the ways in which units store them."""
    sop_class, values = sop_class_of(header), image_type(header)
    if "TOMO_PROJ" in values:
        return True
    if is_synthesized(header) and not _has_frames(header):
        return False
    if sop_class == uid.SecondaryCaptureImageStorage:  # Hologic's own format, around a picture of one frame
        return bool(re.search("TOMOSYNTHESIS.*(PROJ|RECON|SLICE)", text(header, "SeriesDescription")))
    is_a_slice = raw(header, "SliceLocation") and any(value.startswith("TOMO") for value in values)
    return sop_class in _TOMOSYNTHESIS_CLASSES or bool(is_a_slice)


def why_not_a_mammogram(header: Dataset) -> str | None:
    """None for a 2D view of a patient's breast, whether or not it can be analyzed."""
    sop_class = sop_class_of(header)
    if text(header, "ManufacturerModelName") == EQUIPMENT_NAME.upper():
        return "A result of this software, routed back"
    is_unnamed_image = not sop_class and short(header, "Rows") and _may_show_a_breast(header)
    if not (is_unnamed_image or sop_class in {*MAMMOGRAPHY_CLASSES, *OTHER_CLASSES, *_TOMOSYNTHESIS_CLASSES}):
        return f"Not a mammogram: {_name_of(sop_class)}"
    if text(header, "QualityControlImage") == "YES" or text(header, "ViewPosition") == "FLATFIELD":
        return "A quality control image"
    if is_tomosynthesis(header):
        return "Tomosynthesis projections" if "TOMO_PROJ" in image_type(header) else "Tomosynthesis"
    if _has_frames(header):
        return "Tomosynthesis projections, or another image of several frames"
    if sop_class in OTHER_CLASSES and not _may_show_a_breast(header):
        part = text(header, "BodyPartExamined")
        shown = f"the body part {part}" if re.fullmatch("[A-Z_ ]{1,16}", part) else "no breast, by its header"
        return f"Not a mammogram: {_name_of(sop_class)} that shows {shown}"
    if sop_class == uid.SecondaryCaptureImageStorage and not _is_a_view(header):
        return "Not a mammogram: a screenshot or a scanned page, in colour or with no side, view or spacing"
    return None


def _name_of(sop_class: str) -> str:
    if known := uid.UID_dictionary.get(sop_class):
        return re.sub(" Storage.*", "", known[0])
    return "a private or unknown kind of object" if sop_class else "an object with no SOP class"


def _has_frames(header: Dataset) -> bool:
    return (number(header, "NumberOfFrames") or 1) > 1


def _may_show_a_breast(header: Dataset) -> bool:
    """A header stripped of modality and body part, as in public data sets, leaves it to the pixels."""
    modality, part = text(header, "Modality"), text(header, "BodyPartExamined")
    region = part or "".join(text(item, "CodeValue") for item in items(header, "AnatomicRegionSequence")[:1])
    if modality == "MG" or region:
        return modality == "MG" or bool(_BREAST.search(region))
    is_implied = view_of(header) in ("CC", "MLO") or _BREAST.search(text(header, "SeriesDescription"))
    return bool(is_implied or not modality)


def _is_a_view(header: Dataset) -> bool:
    has_a_spacing = any(text(header, keyword) for keyword in SPACING_ATTRIBUTES)
    is_grey = short(header, "SamplesPerPixel") in (1, None)
    return is_grey and bool(view_of(header) or stated_sides(header) or has_a_spacing)
