"""Finds all that the node holds about one patient."""

import io
import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import product
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, or_, select

from node.analysis.labels import are_strangers, labels_in
from node.dicom.header import UnreadableError, salvage_header
from node.dicom.values import words
from node.errors import NodeError, NotOnRecordError
from node.flow.correct.patients import claims, labels_of
from node.records import NoteKind
from node.state.database.dossier import View, load_dossier
from node.state.database.rows import Result
from node.state.database.tables import analyses, audit_events, headers, images, jobs, results, studies
from node.state.store.base import KEY, Store

_OBJECTS = (
    select(images, *studies.c["study_uid", "patient_id", "accession_number"], headers.c.header)
    .join_from(images, studies)
    .outerjoin(headers)
    .where(studies.c.erased_at.is_(None), images.c.sha256 != "")
)
_WITHOUT_STUDY = (
    "records.searched",
    "records.exported",
    "operator.pull",
)  # the events that can name her, and no study of hers


class WhichPatientError(NodeError):
    """The ID does not single out one patient."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    patient_id: str
    objects: list[Row[Any]]
    results: list[Result]
    whole_studies: set[int]  # the others also hold images of somebody else

    @property
    def image_ids(self) -> list[int]:
        return [each.id for each in self.objects]

    @property
    def study_ids(self) -> list[int]:
        return sorted({each.study_id for each in self.objects})

    @property
    def identifiers(self) -> set[str]:
        names = ("patient_id", "accession_number", "study_uid", "series_uid", "sop_instance_uid")
        values = [getattr(each, name) for each in self.objects for name in names]
        values += [labels_in(each.header).accession_number for each in self.objects]
        values += [value for each in self.results for value in (each.sop_instance_uid, each.series_uid)]
        return {value.casefold() for value in [self.patient_id, *values] if value}


def scope_of(connection: Connection, patient_id: str, issuer: str | None) -> Scope:
    if not patient_id:
        raise WhichPatientError("Give the patient's ID")
    named = _objects(connection, studies.c.patient_id == patient_id)
    issuers = {labels_in(each.header).issuer for each in named} - {""}
    if issuer is None and len(issuers) > 1:
        raise WhichPatientError(f"{len(issuers)} issuers have given out this ID; name the issuer too")
    if issuer is not None:
        meant = {issuer, ""} if issuers == {issuer} else {issuer}
        named = [each for each in named if labels_in(each.header).issuer in meant]
    if not named:
        raise NotOnRecordError("No patient on record has this ID" + (" from this issuer" if issuer else ""))
    _require_no_doubt(connection, named)
    hers = {each.id: each for each in [*named, *_mislabelled(connection, named)]}
    _require_judged(connection, hers.keys() - {each.id for each in named})
    study_ids = {each.study_id for each in hers.values()}
    everyones = connection.execute(
        select(*images.c["id", "study_id"]).where(images.c.study_id.in_(study_ids), images.c.sha256 != "")
    )
    whole = study_ids - {each.study_id for each in everyones if each.id not in hers}
    found: list[Result] = []
    for study_id in sorted(study_ids):
        dossier = load_dossier(connection, study_id)
        showing = dossier.results_showing(hers)
        found += [
            each
            for each in dossier.results
            if each.study_id == study_id and each.sha256
            if study_id in whole or each in showing or each.kind is NoteKind.REJECTION
        ]
    objects = [hers[number] for number in sorted(hers)]
    return Scope(patient_id=patient_id, objects=objects, results=found, whole_studies=whole)


def _objects(connection: Connection, condition: ColumnElement[bool]) -> list[Row[Any]]:
    return list(connection.execute(_OBJECTS.where(condition)))


def _require_no_doubt(connection: Connection, named: Sequence[Row[Any]]) -> None:
    """A guess could erase another woman's image and leave her report clear, or keep some of this patient's."""
    numbers = {each.id for each in named}
    for study_id in sorted({each.study_id for each in named}):
        contending = claims(load_dossier(connection, study_id))
        hers = [view for view in contending if view.id in numbers]
        others = [view for view in contending if view.id not in numbers]
        if any(_may_be_one_womans(*pair) for pair in product(hers, others)):
            raise WhichPatientError(
                f"Study {study_id} is held, and it is not clear which of its images are hers; "
                "say whose it is first"
            )


def _may_be_one_womans(one: View, other: View) -> bool:
    """Between two issuers of one ID the operator has chosen by naming one."""
    is_under_two_ids = one.study_id != other.study_id
    return one.sop_instance_uid == other.sop_instance_uid or (
        is_under_two_ids and not are_strangers(labels_of(one), labels_of(other))
    )


def _require_judged(connection: Connection, image_ids: Collection[int]) -> None:
    """A copy under another ID holds its study only once it has been compared."""
    unjudged = select(jobs.c.image_id).where(jobs.c.image_id.in_(image_ids), jobs.c.analysis_id.is_(None))
    if number := connection.scalar(unjudged.limit(1)):
        raise WhichPatientError(
            f"Image {number} came under another ID and may be hers; wait for its analysis"
        )


def _mislabelled(connection: Connection, named: Sequence[Row[Any]]) -> Iterator[Row[Any]]:
    """Copies of her images under an ID that she had before a merge, and her images that came without an ID."""
    standing = {each.sop_instance_uid: each.study_uid for each in named if each.is_current}
    for copy in _objects(connection, images.c.sop_instance_uid.in_(standing)):
        if copy.study_uid in ("", standing[copy.sop_instance_uid]):
            yield copy
    uids = {each.study_uid for each in named} - {""}
    labels = [labels_in(each.header) for each in named]
    for each in _objects(connection, studies.c.study_uid.in_(uids) & (studies.c.patient_id.concat("") == "")):
        if not all(are_strangers(labels_in(each.header), hers) for hers in labels):
            yield each


def events_of(connection: Connection, scope: Scope, searches: Sequence[int]) -> list[int]:
    columns = audit_events.c
    in_her_studies = connection.execute(
        select(*columns["id", "study_id", "image_id"]).where(columns.study_id.in_(scope.study_ids))
    )
    image_ids = {None, *scope.image_ids}
    found = [
        each.id
        for each in in_her_studies
        if each.study_id in scope.whole_studies or each.image_id in image_ids
    ]
    return [*found, *searches]


def searches_for(connection: Connection, scope: Scope) -> list[int]:
    """Reads through the searches on record, so it is not for a writer's turn."""
    keys = ("patient", "accession", "uid")
    query = select(*audit_events.c["id", "detail"]).where(
        audit_events.c.action.in_(_WITHOUT_STUDY), or_(*(audit_events.c.detail.contains(key) for key in keys))
    )
    identifiers, found = scope.identifiers, []
    for number, detail in connection.execute(query.execution_options(yield_per=1000)):
        with suppress(ValueError):  # a row that was tampered with
            if identifiers.intersection(_texts_in(json.loads(detail))):
                found.append(number)
    return found


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.casefold()
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)


def stray_files(connection: Connection, store: Store, scope: Scope) -> list[str]:
    """Hers among the files that no row names, such as a duplicate's results, from the days that she was worked on."""
    times = [each.received_at for each in scope.objects]
    times += connection.scalars(
        select(analyses.c.finished_at).where(analyses.c.image_id.in_(scope.image_ids))
    )
    days = {(moment + timedelta(hours=hours)).date() for moment in times for hours in (-1, 0, 24)}
    study_uids = {each.study_uid for each in scope.objects}
    ids = {each.patient_id for each in scope.objects}
    found = []
    for key in (key for day in sorted(days) for key in _unnamed(connection, store, day)):
        with suppress(FileNotFoundError, UnreadableError):
            header = salvage_header(io.BytesIO(store.read_unchecked(key)))
            if words(header, "PatientID") in ids and words(header, "StudyInstanceUID") in study_uids:
                found.append(key)
    return found


def _unnamed(connection: Connection, store: Store, day: date) -> Iterator[str]:
    start = datetime.fromisoformat(f"{day}T00:00Z")
    for table, stored_at in ((images, images.c.received_at), (results, results.c.created_at)):
        around = stored_at.between(start - timedelta(days=1), start + timedelta(days=2))
        named = set(connection.scalars(select(table.c.file_key).where(around)))
        yield from (
            key for key in store.listing(f"{table.name}/{day}") if KEY.fullmatch(key) and key not in named
        )
