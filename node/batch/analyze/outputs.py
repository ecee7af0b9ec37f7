"""The output folder, and the reports of each study in it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from node.analysis.outcome import ReportedImage
from node.batch.analyze.records import FileResult
from node.errors import NodeError
from node.records import STUDY_KINDS, ResultKind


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


class Studies:
    """Gathers files into studies as the node would: a copy counts once, and a conflict is never merged."""

    def __init__(self) -> None:
        self._studies: dict[tuple[str, ...], _Study] = {}
        self._patients: dict[str, str] = {}

    def add(self, result: FileResult) -> str | None:
        """Says why, if the file has to be reported apart from the study that it names."""
        identity, name = result.identity, result.file.name
        if identity is None or not identity.is_mammogram:
            return None
        image = ReportedImage(header=identity.header, outcome=result.outcome)
        instance = identity.sop_instance_uid or name
        key = (identity.study_uid or name, identity.patient_id)
        study = self._studies.setdefault(key, _Study(name))
        earlier = study.images.setdefault(instance, image)
        if earlier.outcome.pixel_sha256 != image.outcome.pixel_sha256:
            self._studies[*key, name] = _Study(name, {instance: image})
            return "An earlier file has the same SOP Instance UID and other pixels"
        if self._patients.setdefault(key[0], identity.patient_id) != identity.patient_id:
            return "An earlier file has the same Study Instance UID and another patient ID"
        return None

    def write_reports(self, out: Path, kinds: Iterable[ResultKind]) -> None:
        from node.analysis.results.study import reported_images, write_report

        for study in self._studies.values():
            images = reported_images(list(study.images.values()))
            for kind in sorted(STUDY_KINDS.intersection(kinds)):
                write_output(out / f"{study.name}.{kind}.dcm", write_report(kind, images).data)
