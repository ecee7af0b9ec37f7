"""What every result shares: its patient, study, series and equipment."""

from datetime import datetime
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.uid import generate_uid

from node import VERSION
from node.analysis.results.classes import NOTE_CLASSES, SOP_CLASSES
from node.analysis.results.source import Source, Study
from node.analysis.results.srt import with_srt_codes
from node.analysis.results.wording import as_text, describe_image, headline
from node.dicom.encoding import Attributes, encode_file
from node.dicom.patient import patient_and_study
from node.dicom.purpose import EQUIPMENT_NAME
from node.records import STUDY_KINDS, NoteKind, ResultKind, ResultObject


class Series(NamedTuple):
    modality: str
    number: int  # high, so that viewers list results after the images
    name: str


_SERIES = {
    ResultKind.MEASUREMENT_SR: Series("SR", 9001, "CAD marks"),
    ResultKind.CAD_SR: Series("SR", 9002, "CAD report"),
    ResultKind.SEG: Series("SEG", 9003, "CAD masks"),
    ResultKind.SEG_STRICT: Series("SEG", 9004, "CAD masks"),
    ResultKind.GSPS: Series("PR", 9005, "CAD marks"),
    ResultKind.CAPTURE: Series("OT", 9006, "CAD picture"),
}
_MAX_COMMENT_LENGTH = 10240


def date_and_time_now() -> tuple[str, str]:
    now = datetime.now().astimezone()  # local, as the modality's own times are
    return f"{now:%Y%m%d}", f"{now:%H%M%S.%f}"


def finish(
    kind: ResultKind,
    study: Study,
    attributes: Attributes,
    *,
    replaces: bool = False,
    patient: Dataset | None = None,
) -> ResultObject:
    """It bears the patient and study attributes of `patient`, or else those of the first source."""
    sources = study.sources
    series, first = _SERIES[kind.in_sct], sources[0]
    names = [] if kind in STUDY_KINDS else [first.name, first.label]
    subjects = [*(f"{series.name} {name}" for name in names), series.name]
    models = {(each.outcome.method, each.outcome.model_hash) for each in sources if each.outcome.model_hash}
    own = {
        "StudyInstanceUID": first.uid("StudyInstanceUID"),
        "SeriesDescription": _description(subjects, headline(study), replaces),
        "SoftwareVersions": (VERSION, *(part for model in sorted(models) for part in model if part)),
    }
    content = attributes if kind is kind.in_sct else with_srt_codes(attributes)
    return in_new_series(kind, series, patient or first.header, content, own)


def in_new_series(
    kind: ResultKind | NoteKind, series: Series, patient: Dataset, content: Attributes, own: Attributes
) -> ResultObject:
    """Each object is a series of its own, as viewers show only one SEG or report of a series.

    What `content` says of the patient is overruled, and `own` overrules all.
    """
    sop_class = NOTE_CLASSES[kind] if isinstance(kind, NoteKind) else SOP_CLASSES[kind]
    instance_uid, series_uid = generate_uid(prefix=None), generate_uid(prefix=None)
    date, time = date_and_time_now()
    shared: dict[str, Any] = {
        "SOPClassUID": sop_class,
        "SOPInstanceUID": instance_uid,
        "InstanceNumber": 1,
        "InstanceCreationDate": date,
        "InstanceCreationTime": time,
        "SeriesInstanceUID": series_uid,
        "SeriesNumber": series.number,
        "SeriesDate": date,
        "SeriesTime": time,
        "Modality": series.modality,
        "Manufacturer": EQUIPMENT_NAME,
        "ManufacturerModelName": EQUIPMENT_NAME,
        "DeviceSerialNumber": "none",
        "SoftwareVersions": VERSION,
    }
    if kind != ResultKind.GSPS:
        shared |= {"ContentDate": date, "ContentTime": time}
    return ResultObject(
        kind=kind,
        sop_class_uid=sop_class,
        sop_instance_uid=str(instance_uid),
        series_uid=str(series_uid),
        data=encode_file({**content, **patient_and_study(patient), **shared, **own}),
    )


def _description(subjects: list[str], verdict: str, replaces: bool) -> str:
    """Within the 64 characters of a series description, where the subject gives way first."""
    caution = " (research use)"
    room = 64 - len(caution)
    texts = [f"{subject}{', replaces earlier' * replaces}: {verdict}" for subject in subjects]
    last_resort = f"Replaces earlier: {verdict}" if replaces else verdict
    return next((text for text in texts if len(text) <= room), last_resort[:room]) + caution


def image_comments(source: Source) -> str:
    """If there is too much to say, the end is kept, as it holds the caution."""
    comments = as_text(describe_image(source))
    half = _MAX_COMMENT_LENGTH // 2 - 4
    return comments if len(comments) <= _MAX_COMMENT_LENGTH else f"{comments[:half]} ... {comments[-half:]}"
