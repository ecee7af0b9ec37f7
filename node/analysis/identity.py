"""Says what an object is and whose, quickly enough for the receiver. Loads no image library."""

from typing import Any

from pydicom import Dataset

from node.dicom.encoding import encode_file
from node.dicom.enhanced import holder_of
from node.dicom.patient import PATIENT_AND_STUDY, valid_date
from node.dicom.purpose import is_for_processing, sop_class_of, why_not_a_mammogram
from node.dicom.spacing import FACTOR_ATTRIBUTES, SPACING_ATTRIBUTES
from node.dicom.values import items, raw, short, text, words
from node.dicom.views import DESCRIPTIONS, side_of, view_of
from node.records import Identity

_KEPT_TEXT = (
    *PATIENT_AND_STUDY,
    *("SOPInstanceUID", "SeriesInstanceUID", "Modality", "ManufacturerModelName", "ImageType"),
    *("ContentDate", "ContentTime", "AcquisitionTime", "IrradiationEventUID", "PresentationIntentType"),
    *("ImageLaterality", "Laterality", "ViewPosition", "BodyPartExamined"),
    *("QualityControlImage", "NumberOfFrames", "SliceLocation", "PositionerPrimaryAngle"),
    *("BreastImplantPresent", "PartialView", "PaddleDescription", "FrameLaterality", "FrameType"),
    *DESCRIPTIONS,
    *SPACING_ATTRIBUTES,
    *FACTOR_ATTRIBUTES,
)
_MAX_KEPT_BYTES = 4096  # a name with three groups in a multi-byte character set stays far below
_MAX_KEPT_ITEMS = 16


def identify(header: Dataset) -> Identity:
    model = f"{words(header, 'Manufacturer')} {words(header, 'ManufacturerModelName')}".strip()
    return Identity(
        sop_class_uid=sop_class_of(header),
        sop_instance_uid=words(header, "SOPInstanceUID"),
        series_uid=words(header, "SeriesInstanceUID"),
        study_uid=words(header, "StudyInstanceUID"),
        patient_id=words(header, "PatientID"),
        patient_name=words(header, "PatientName"),
        accession_number=words(header, "AccessionNumber"),
        study_date=valid_date(text(header, "StudyDate")),
        unit=words(header, "StationName") or model,
        side=side_of(header),
        view=view_of(header),
        is_mammogram=why_not_a_mammogram(header) is None,
        for_processing=is_for_processing(header),
        header=encode_file(_kept(header)),
    )


def _kept(header: Dataset) -> dict[str, Any]:
    """What reports are written from. Text stays in the sender's bytes, so no character set can alter it."""
    kept: dict[str, Any] = {}
    for keyword in _KEPT_TEXT:  # at the top level, wherever the sender had it
        kept |= _copy(holder_of(header, keyword), keyword)
    kept["SOPClassUID"] = sop_class_of(header)[:64].encode("ascii", "replace")
    kept |= {keyword: short(header, keyword) for keyword in ("Rows", "Columns", "SamplesPerPixel")}
    kept["ViewCodeSequence"] = [
        _copy(view, "CodeValue", "CodeMeaning")
        | {"ViewModifierCodeSequence": _copy_items(view, "ViewModifierCodeSequence", "CodeValue")}
        for view in items(header, "ViewCodeSequence")[:_MAX_KEPT_ITEMS]
    ]
    kept["SourceImageSequence"] = _copy_items(header, "SourceImageSequence", "ReferencedSOPInstanceUID")
    kept["AnatomicRegionSequence"] = _copy_items(header, "AnatomicRegionSequence", "CodeValue")
    return kept


def _copy(dataset: Dataset, *keywords: str) -> dict[str, Any]:
    return {keyword: value[:_MAX_KEPT_BYTES] for keyword in keywords if (value := raw(dataset, keyword))}


def _copy_items(dataset: Dataset, sequence: str, keyword: str) -> list[dict[str, Any]]:
    return [_copy(item, keyword) for item in items(dataset, sequence)[:_MAX_KEPT_ITEMS]]
