"""Finds a patient's among the files that no row names, such as a duplicate's results."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from pydicom import Dataset
from sqlalchemy import Connection, select

from node.dicom.header import UnreadableError, salvage_header
from node.dicom.values import items, words
from node.operate.erase.scope import Scope
from node.state.database.tables import analyses, images, results
from node.state.store.base import KEY, Store


@dataclass(frozen=True)
class Strays:
    hers: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # and so nobody can say whose


def stray_files(connection: Connection, store: Store, scope: Scope) -> Strays:
    """From the days that she was worked on."""
    times = [each.received_at for each in scope.objects]
    times += connection.scalars(
        select(analyses.c.finished_at).where(analyses.c.image_id.in_(scope.image_ids))
    )
    days = {(moment + timedelta(hours=hours)).date() for moment in times for hours in (-1, 0, 24)}
    found = Strays()
    for key in (key for day in sorted(days) for key in _unnamed(connection, store, day)):
        try:
            with suppress(FileNotFoundError, UnreadableError):
                if _is_hers(salvage_header(io.BytesIO(store.read_unchecked(key))), scope):
                    found.hers.append(key)
        except OSError:
            store.require_present()
            found.unreadable.append(key)
    return found


def _is_hers(header: Dataset, scope: Scope) -> bool:
    """In a study that she shares, a file may be the other patient's, and about to get its row."""
    study = words(header, "StudyInstanceUID"), words(header, "PatientID")
    shown = {words(header, "SOPInstanceUID")} | {
        words(image, "ReferencedSOPInstanceUID")
        for series in items(header, "ReferencedSeriesSequence")
        for image in (*items(series, "ReferencedInstanceSequence"), *items(series, "ReferencedImageSequence"))
    }
    shown |= {words(image, "ReferencedSOPInstanceUID") for image in items(header, "SourceImageSequence")}
    return any(
        (each.study_uid, each.patient_id) == study
        and (each.study_id in scope.whole_studies or each.sop_instance_uid in shown)
        for each in scope.objects
    )


def _unnamed(connection: Connection, store: Store, day: date) -> Iterator[str]:
    start = datetime.fromisoformat(f"{day}T00:00Z")
    for table, stored_at in ((images, images.c.received_at), (results, results.c.created_at)):
        around = stored_at.between(start - timedelta(days=1), start + timedelta(days=2))
        named = set(connection.scalars(select(table.c.file_key).where(around)))
        yield from (
            key for key in store.listing(f"{table.name}/{day}") if KEY.fullmatch(key) and key not in named
        )
