"""The output folder, and the reports of each study in it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from node.analysis.copies import Copy, Relation, relation_of
from node.analysis.labels import Labels, are_two_patients, labels_in
from node.analysis.outcome import ReportedImage
from node.batch.analyze.records import FileResult
from node.errors import NodeError
from node.records import STUDY_KINDS, ReasonKind, ResultKind

_CONFLICTS: dict[Relation | None, str] = {
    Relation.OTHER_PIXELS: "An earlier file has the same SOP Instance UID and other pixels",
    Relation.CORRECTION: "An earlier file has the same SOP Instance UID and other labels, such as side or name",
    Relation.OTHER_STUDY: "An earlier file has the same SOP Instance UID under another patient or study",
    Relation.OTHER_PATIENT: "An earlier file has the same SOP Instance UID under another patient or study",
}


def make_folder(folder: Path) -> None:
    """Before the work, so that none is lost to a wrong path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise NodeError(f"Cannot make the folder {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise NodeError(f"Cannot write into the folder {folder}")


def write_output(path: Path, content: bytes) -> Path:
    """Never over another file, and never left half written."""
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            try:
                file.write(content)
                file.flush()
            except OSError:
                path.unlink()
                raise
    except OSError as error:
        raise NodeError(f"Cannot write {str(path)!r}: {error.strerror}") from error
    return path


@dataclass
class _Study:
    name: str  # of its first file
    images: dict[str, ReportedImage] = field(default_factory=dict)  # by SOP Instance UID
    copies: dict[str, Copy] = field(default_factory=dict)  # likewise


class Studies:
    """Gathers files into studies by the node's rules. A file in conflict gets a report, but apart."""

    def __init__(self) -> None:
        self._studies: dict[tuple[str, ...], _Study] = {}
        self._first_copies: dict[str, Copy] = {}  # by SOP Instance UID
        self._patients: dict[str, list[list[Labels]]] = {}  # by Study Instance UID: each patient's files

    def add(self, result: FileResult) -> str | None:
        """Says why, if the file has to be reported apart from an earlier one."""
        identity, name, outcome = result.identity, result.file.name, result.outcome
        if identity is None or not identity.is_mammogram:
            return None
        instance, study_uid = identity.sop_instance_uid or name, identity.study_uid or name
        copy = Copy(
            study_uid=study_uid,
            labels=labels_in(identity.header),
            is_mammogram=True,
            status=outcome.status,
            pixel_sha256=outcome.pixel_sha256,
            is_unreadable=outcome.reason_kind is ReasonKind.UNREADABLE,
        )
        patient = self._patient_number(study_uid, copy.labels)
        study = self._studies.setdefault(key := (study_uid, str(patient)), _Study(name))
        earlier = study.copies.get(instance) or self._first_copies.get(instance)
        relation = relation_of(copy, earlier) if earlier else None
        self._first_copies.setdefault(instance, copy)
        # Files have no order of arrival, so neither of two that disagree is the correction.
        if relation in (Relation.OTHER_PIXELS, Relation.CORRECTION):
            study = self._studies[*key, name] = _Study(name)
        if relation not in (Relation.DUPLICATE, Relation.INCOMPARABLE):
            study.copies[instance] = copy
            study.images[instance] = ReportedImage(header=identity.header, outcome=outcome)
        if patient:
            return "An earlier file has the same Study Instance UID and another patient ID, issuer or name"
        return _CONFLICTS.get(relation)

    def _patient_number(self, study_uid: str, labels: Labels) -> int:
        """From 0, among those who bear this study UID."""
        patients = self._patients.setdefault(study_uid, [])
        for number, files in enumerate(patients):
            if not any(are_two_patients(labels, other) for other in files):
                files.append(labels)
                return number
        patients.append([labels])
        return len(patients) - 1

    def write_reports(self, out: Path, kinds: Iterable[ResultKind]) -> None:
        from node.analysis.results.choice import reported_images
        from node.analysis.results.study import write_report

        for study in self._studies.values():
            images = reported_images(list(study.images.values()))
            for kind in sorted(STUDY_KINDS.intersection(kinds)):
                write_output(out / f"{study.name}.{kind}.dcm", write_report(kind, images).data)
