"""Gathers files into studies, whose lesions and reports are known once their last file is done."""

import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from node.analysis.copies import Copy, Relation, relation_of
from node.analysis.labels import Labels, are_two_patients, labels_in
from node.analysis.lesions import StudyFindings, study_findings
from node.analysis.outcome import ReportedImage
from node.analysis.results.choice import reported_images
from node.batch.analyze.inputs import Input, header_of
from node.batch.analyze.outputs import write_output
from node.batch.analyze.records import FileResult
from node.dicom.header import read_header
from node.dicom.values import words
from node.records import STUDY_KINDS, Identity, ReasonKind, ResultKind
from pipeline.location.records import Lesion, Location
from pipeline.records import Point

_SHARED_STUDY = "An earlier file has the same Study Instance UID and another patient ID, issuer or name"
_CONFLICTS: dict[Relation | None, str] = {
    Relation.OTHER_PIXELS: "An earlier file has the same SOP Instance UID and other pixels",
    Relation.CORRECTION: "An earlier file has the same SOP Instance UID and other labels, such as side or name",
    Relation.OTHER_STUDY: "An earlier file has the same SOP Instance UID under another patient or study",
    Relation.OTHER_PATIENT: "An earlier file has the same SOP Instance UID under another patient or study",
}


@dataclass(eq=False)
class Study:
    name: str  # of its first file
    identity: Identity  # likewise
    images: dict[str, ReportedImage] = field(default_factory=dict)  # by SOP Instance UID
    copies: dict[str, Copy] = field(default_factory=dict)  # likewise

    @cached_property
    def reported(self) -> list[ReportedImage]:
        return reported_images(list(self.images.values()))

    @cached_property
    def findings(self) -> StudyFindings:
        return _findings_of(self.reported)

    def write_reports(self, out: Path, kinds: Iterable[ResultKind]) -> None:
        from node.analysis.results.study import write_report

        for kind in sorted(STUDY_KINDS.intersection(kinds)):
            write_output(out / f"{self.name}.{kind}.dcm", write_report(kind, self.reported).data)


@dataclass(frozen=True)
class StudyFile:
    """What became of a file, and what its study makes of its clusters."""

    result: FileResult
    study: Study | None = None  # None for what is no mammogram
    conflict: str | None = None  # why it is reported apart from an earlier file

    @property
    def is_first(self) -> bool:
        return self.study is not None and self.study.name == self.result.file.name

    @property
    def nipple(self) -> Point | None:
        findings, image = self._place
        return findings.nipple_of(image)

    def location(self, cluster: int) -> Location | None:
        findings, image = self._place
        return findings.location_of(image, cluster)

    def lesion(self, cluster: int) -> Lesion | None:
        findings, image = self._place
        return findings.lesion_of(image, cluster) if self.study and findings is self.study.findings else None

    @cached_property
    def _place(self) -> tuple[StudyFindings, int]:
        """A file that the reports leave out, such as the For Processing twin of another, stands alone."""
        identity, outcome = self.result.identity, self.result.outcome
        if not (self.study and identity and outcome.findings):
            return study_findings([]), 0
        listed = self.study.images.get(identity.sop_instance_uid or self.result.file.name)
        for index, image in enumerate(self.study.reported):
            if image is listed and image.outcome.findings == outcome.findings:
                return self.study.findings, index
        return _findings_of([ReportedImage(header=identity.header, outcome=outcome)]), 0


def in_studies(inputs: Sequence[Input], results: Iterable[FileResult]) -> Iterator[StudyFile]:
    """In the order of the inputs, each as soon as the last file of its study is done."""
    # The headers tell beforehand where each study ends. One input needs no look.
    uids = [_study_uid(each.path) if len(inputs) > 1 else "" for each in inputs]
    last = {uid: index for index, uid in enumerate(uids) if uid}
    studies, waiting = _Studies(), deque[tuple[int, StudyFile]]()
    for index, result in enumerate(results):
        waiting.append((last.get(uids[index], index), studies.add(result)))
        while waiting and waiting[0][0] <= index:
            file = waiting.popleft()[1]
            studies.close(file.result)
            yield file


def _study_uid(path: Path) -> str:
    return words(header, "StudyInstanceUID") if (header := header_of(path)) else ""


def _findings_of(images: Iterable[ReportedImage]) -> StudyFindings:
    return study_findings((read_header(io.BytesIO(image.header)), image.outcome) for image in images)


class _Studies:
    """Follows the node's rules. A file in conflict gets a report, but apart."""

    def __init__(self) -> None:
        self._studies: dict[str, dict[int, Study]] = {}  # by Study Instance UID and patient
        self._first_copies: dict[str, Copy] = {}  # by SOP Instance UID
        self._patients: dict[str, list[list[Labels]]] = {}  # by Study Instance UID: each patient's files

    def close(self, result: FileResult) -> None:
        """No more files will come for its study, so its findings need not be kept."""
        if result.identity:
            self._studies.pop(result.identity.study_uid or result.file.name, None)

    def add(self, result: FileResult) -> StudyFile:
        identity, name, outcome = result.identity, result.file.name, result.outcome
        if identity is None or not identity.is_mammogram:
            return StudyFile(result)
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
        study = self._studies.setdefault(study_uid, {}).setdefault(patient, Study(name, identity))
        earlier = study.copies.get(instance) or self._first_copies.get(instance)
        relation = relation_of(copy, earlier) if earlier else None
        self._first_copies.setdefault(instance, copy)
        # Files have no order of arrival, so neither of two that disagree is the correction.
        if relation in (Relation.OTHER_PIXELS, Relation.CORRECTION):
            study = Study(name, identity)
        if relation not in (Relation.DUPLICATE, Relation.INCOMPARABLE) or instance not in study.images:
            study.copies[instance] = copy
            study.images[instance] = ReportedImage(header=identity.header, outcome=outcome)
        return StudyFile(result, study, _SHARED_STUDY if patient else _CONFLICTS.get(relation))

    def _patient_number(self, study_uid: str, labels: Labels) -> int:
        """From 0, among those who bear this study UID."""
        patients = self._patients.setdefault(study_uid, [])
        for number, files in enumerate(patients):
            if not any(are_two_patients(labels, other) for other in files):
                files.append(labels)
                return number
        patients.append([labels])
        return len(patients) - 1
