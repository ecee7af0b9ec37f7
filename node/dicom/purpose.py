"""What an object is for: a mammogram that reports must account for, or something else that came along."""

from pydicom import Dataset, uid

from node.dicom.values import number, short, text, texts
from node.dicom.views import stated_sides, view_of

EQUIPMENT_NAME = "mammonode"
MAMMOGRAPHY_CLASSES = {
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
}
OTHER_CLASSES: dict[str, str] = {
    uid.ComputedRadiographyImageStorage: "CR",
    uid.DigitalXRayImageStorageForPresentation: "DX",
    uid.DigitalXRayImageStorageForProcessing: "DX",
    uid.SecondaryCaptureImageStorage: "Secondary Capture",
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


def sop_class_of(header: Dataset) -> str:
    return text(header, "SOPClassUID") or text(
        getattr(header, "file_meta", header), "MediaStorageSOPClassUID"
    )


def is_for_processing(header: Dataset) -> bool:
    return (
        sop_class_of(header) in _PROCESSING_CLASSES
        or text(header, "PresentationIntentType") == "FOR PROCESSING"
    )


def why_not_a_mammogram(header: Dataset) -> str | None:
    """None for a 2D view of a patient's breast, whether or not it can be analyzed."""
    sop_class = sop_class_of(header)
    if text(header, "ManufacturerModelName") == EQUIPMENT_NAME.upper():
        return "A result of this software, routed back"
    if sop_class in _TOMOSYNTHESIS_CLASSES:
        return "Tomosynthesis"
    if sop_class not in MAMMOGRAPHY_CLASSES and sop_class not in OTHER_CLASSES:
        known = uid.UID_dictionary.get(sop_class)
        return f"Not a mammogram: {known[0] if known else 'an unknown kind of object'}"
    if text(header, "QualityControlImage") == "YES" or text(header, "ViewPosition") == "FLATFIELD":
        return "A quality control image"
    if (number(header, "NumberOfFrames") or 1) > 1 or "TOMO_PROJ" in texts(header, "ImageType"):
        return "Tomosynthesis projections, or another image of several frames"
    if sop_class in OTHER_CLASSES and not _shows_a_breast(header):
        return f"Not a mammogram: another kind of {OTHER_CLASSES[sop_class]} image"
    return None


def _shows_a_breast(header: Dataset) -> bool:
    """Screenshots and scanned forms also come as modality MG, but in colour or with no side, view or scale."""
    is_mammography = text(header, "Modality") == "MG" or text(header, "BodyPartExamined") == "BREAST"
    is_a_view = bool(view_of(header) or stated_sides(header) or text(header, "PixelSpacing"))
    return is_mammography and is_a_view and short(header, "SamplesPerPixel") in (1, None)
