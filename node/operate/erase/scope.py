"""Finds all that the node holds about one patient."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection, or_, select

from node.operate.erase.patient import ReceivedObject, may_be_hers, objects_of
from node.operate.erase.stand_ins import StandIn, stand_ins_for
from node.records import NoteKind
from node.state.database.dossier import load_dossier
from node.state.database.rows import Result
from node.state.database.tables import audit_events, images, studies

# The events that can name her, and no study of hers.
_WITHOUT_STUDY = ("records.searched", "records.exported", "operator.pull")


@dataclass(frozen=True, kw_only=True)
class Scope:
    objects: list[ReceivedObject]
    results: list[Result]
    whole_studies: set[int]  # the others also hold images of somebody else
    old_stand_ins: list[int]  # in her studies, of earlier erasures
    stand_ins: list[StandIn]
    identifiers: set[str]  # what somebody may have searched for her by

    @property
    def image_ids(self) -> list[int]:
        return [each.id for each in self.objects]

    @property
    def study_ids(self) -> list[int]:
        return sorted({each.study_id for each in self.objects})


def scope_of(connection: Connection, patient_id: str, issuer: str | None, image_id: int | None) -> Scope:
    objects = objects_of(connection, patient_id, issuer, image_id)
    hers, study_ids = {each.id for each in objects}, {each.study_id for each in objects}
    everyones = connection.execute(
        select(*images.c["id", "study_id", "sha256", "is_mammogram"]).where(images.c.study_id.in_(study_ids))
    ).all()
    whole = study_ids - {each.study_id for each in everyones if each.sha256 and each.id not in hers}
    old = [each.id for each in everyones if each.study_id in whole and each.is_mammogram and not each.sha256]
    found: list[Result] = []
    stand_ins: dict[int, StandIn] = {}
    for study_id in sorted(study_ids):
        dossier = load_dossier(connection, study_id)
        stand_ins |= {each.view.id: each for each in stand_ins_for(dossier, {*hers, *old})}
        # Another patient's report that only lists a view says no more of it than the view's stand-in.
        gone = hers - {number for number, each in stand_ins.items() if each.keeps_its_uid}
        found += [
            each
            for each in dossier.results
            if each.study_id == study_id and each.sha256
            if study_id in whole
            or each.kind is NoteKind.REJECTION
            or gone.intersection(each.withheld_ids or ())
            or any(dossier.analyses[number].image_id in hers for number in each.analysis_ids)
        ]
    return Scope(
        objects=objects,
        results=found,
        whole_studies=whole,
        old_stand_ins=old,
        stand_ins=list(stand_ins.values()),
        identifiers=_identifiers(connection, patient_id, objects, found),
    )


def _identifiers(
    connection: Connection, patient_id: str, objects: Sequence[ReceivedObject], results: Sequence[Result]
) -> set[str]:
    """Not those of a woman who stays on record, and under whose labels a copy came by mistake."""
    named = [each for each in objects if each.patient_id == patient_id]
    staying = set(
        connection.scalars(
            select(studies.c.patient_id)
            .join_from(studies, images)
            .where(studies.c.patient_id.in_({each.patient_id for each in objects}), images.c.sha256 != "")
            .where(images.c.id.not_in([each.id for each in objects]))
        )
    )
    values = [value for each in results for value in (each.sop_instance_uid, each.series_uid)]
    for each in objects:
        values += [each.sop_instance_uid, each.series_uid]
        if each.patient_id == patient_id or each.patient_id not in staying or may_be_hers(each, named):
            values += [each.patient_id, each.study_uid, each.accession_number, each.labels.accession_number]
    return {value.casefold() for value in values if value}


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
    found = []
    for number, detail in connection.execute(query.execution_options(yield_per=1000)):
        with suppress(ValueError):  # a row that was tampered with
            if scope.identifiers.intersection(_texts_in(json.loads(detail))):
                found.append(number)
    return found


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.casefold()
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(each)
