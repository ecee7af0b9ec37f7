"""Answers that are files. The long ones stream."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import select

from node.audit.export import as_csv, as_json, as_json_lines
from node.audit.trace import StudyTrace
from node.dicom.deflate import inflated
from node.operate.review.labels import LabelsExport
from node.state.database.rows import Study, load_result, load_study
from node.state.database.tables import images
from node.web.accounts.roles import Caller
from node.web.site import Site


class Format(StrEnum):
    JSON = "json"  # one object a line
    CSV = "csv"


def export(name: str, kind: type, records: Iterable[Any], form: Format) -> Response:
    if form is Format.CSV:
        return StreamingResponse(as_csv(kind, records), 200, _saved_as(f"{name}.csv"), "text/csv")
    return StreamingResponse(as_json_lines(records), 200, _saved_as(f"{name}.jsonl"), "application/x-ndjson")


def result_file(site: Site, caller: Caller, result_id: int) -> Response:
    with site.database.read() as connection:
        result = load_result(connection, result_id)
        study = load_study(connection, result.study_id)
        view = connection.scalar(select(images.c.side + images.c.view).where(images.c.id == result.image_id))
    if result.purged_at:
        raise HTTPException(410, f"The result was deleted on {result.purged_at:%Y-%m-%d}; its trace remains")
    data = inflated(site.store.read(result.file_key, result.sha256))
    with site.database.write(caller.actor) as transaction:
        which = {"kind": result.kind, "result_uid": result.sop_instance_uid}
        transaction.audit("result.downloaded", study_id=result.study_id, image_id=result.image_id, **which)
    name = _file_name(study, view, f"{result.kind}-{result.id}")
    return Response(data, 200, _saved_as(f"{name}.dcm"), "application/dicom")


def trace_file(trace: StudyTrace) -> Response:
    return Response(as_json(trace), 200, _saved_as(f"{_file_name(trace, 'trace')}.json"), "application/json")


def _file_name(study: Study | StudyTrace, *more: str | None) -> str:
    """It tells the study, and not the patient. What a sender wrote is cut down to what any file system takes."""
    label, *rest = (
        re.sub(r"[^A-Za-z0-9]+", "-", part or "").strip("-")[:64] for part in (study.accession_number, *more)
    )
    return "_".join(filter(None, [label or f"study-{study.id}", *rest]))


def labels_archive(site: Site, caller: Caller) -> Response:
    files = LabelsExport(site.database, site.store, caller.actor).files()
    return StreamingResponse(_zipped(files), 200, _saved_as("labels.zip"), "application/zip")


def _saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


class _Pipe:
    """A file that cannot seek, so that zipfile writes strictly in order."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._pieces.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def drain(self) -> list[bytes]:
        pieces, self._pieces = self._pieces, []
        return pieces


def _zipped(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:  # type: ignore[call-overload]
        for name, data in files:
            archive.writestr(name, data)
            yield from pipe.drain()
    yield from pipe.drain()
