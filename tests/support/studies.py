"""Small generated mammograms, each study with UIDs and a patient of its own."""

from functools import cache
from uuid import uuid4

from pydicom.uid import generate_uid

from node.cli.demo.phantom import STANDARD_VIEWS, generate_view
from tests.support.dicom_files import changed

_view = cache(generate_view)


def new_study(views=STANDARD_VIEWS, **header):
    key = uuid4().hex[:10]
    shared = {
        "StudyInstanceUID": generate_uid(),
        "PatientID": f"SECRET-{key}",
        "PatientName": f"Secret^{key}",
        "AccessionNumber": f"A{key}",
    }
    return [new_image(side, view, **shared | header) for side, view in views]


def new_image(side="L", view="CC", **header):
    uids = {"SOPInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    image = changed(_view(side, view), **uids | header)
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    return image


def one_view(**header):
    return new_study([("L", "CC")], **header)[0]


def another_view(image, side="R", view="CC", **header):
    same = {
        key: image.get(key) for key in ("StudyInstanceUID", "PatientID", "PatientName", "AccessionNumber")
    }
    return new_image(side, view, **same | header)


def evidence(report):
    """The UIDs of the images that a report covers."""
    return {
        item.ReferencedSOPInstanceUID
        for study in report.CurrentRequestedProcedureEvidenceSequence
        for series in study.ReferencedSeriesSequence
        for item in series.ReferencedSOPSequence
    }


def predecessors(report):
    return [
        item.ReferencedSOPInstanceUID
        for study in report.get("PredecessorDocumentsSequence", [])
        for series in study.ReferencedSeriesSequence
        for item in series.ReferencedSOPSequence
    ]
