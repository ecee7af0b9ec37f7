"""Shows what an erasure will remove, and carries it out. One that is interrupted is finished by the next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import Connection, select

from node.audit.access_log import record_view
from node.audit.attention import removals
from node.audit.wording import counted
from node.errors import NotOnRecordError
from node.flow.correct.review import review_study
from node.flow.report.completion import schedule_report
from node.operate.erase.finishing import finish_erasure, leave_to_finish
from node.operate.erase.patient import (
    ReceivedObject,
    SharedIdError,
    birth_dates_in,
    names_in,
    related_objects,
)
from node.operate.erase.rows import empty_rows
from node.operate.erase.scope import Scope, events_of, scope_of, searches_for
from node.operate.erase.strays import Strays, stray_files
from node.settings.model import Settings
from node.state.audit_chain import ERASURE, erase_details
from node.state.database.base import Database
from node.state.database.console_tables import decisions
from node.state.database.indexes import count
from node.state.database.states import OUTSTANDING
from node.state.database.tables import deliveries, pending_deletions, studies
from node.state.database.transaction import Transaction
from node.state.store.base import Store


class AlreadyErasedError(NotOnRecordError):
    def __init__(self) -> None:
        super().__init__("No patient on record has this ID. An erasure that was unfinished is finished now")


@dataclass(frozen=True, kw_only=True)
class StudyPart:
    """Some or all of a study's objects."""

    id: int
    patient_id: str
    names: list[str]
    birth_dates: list[str]
    accession_number: str
    objects: int


@dataclass(frozen=True, kw_only=True)
class StayingPart(StudyPart):
    why: str  # it may be hers


@dataclass(frozen=True, kw_only=True)
class Erasure:
    """What goes, or went."""

    studies: list[StudyPart]
    objects: int
    results: int
    files: int
    decisions: int
    events: int
    unsent: int  # results and rejection notes that will now never be sent
    to_remove: int  # recalled results, which leave the list of those to remove by hand
    staying: list[StayingPart]  # on record as somebody else's
    out_of_reach: list[str]


def preview_erasure(
    settings: Settings,
    database: Database,
    store: Store,
    patient_id: str,
    issuer: str | None,
    *,
    actor: str,
    image_id: int | None = None,
) -> Erasure:
    """`image_id` chooses among women who share the ID."""
    scope, related = _look_up(database, store, patient_id, issuer, image_id, actor)
    _record_views(database, actor, scope.study_ids)
    with database.read() as connection:
        events = events_of(connection, scope, searches_for(connection, scope))
        strays = stray_files(connection, store, scope)
        return _summary(connection, settings, store, scope, len(events), strays, related)


def erase_patient(
    settings: Settings,
    database: Database,
    store: Store,
    patient_id: str,
    issuer: str | None,
    *,
    actor: str,
    image_id: int | None = None,
) -> Erasure:
    store.require_present()
    scope, related = _look_up(database, store, patient_id, issuer, image_id, actor)
    with database.read() as connection:
        searches, strays = searches_for(connection, scope), stray_files(connection, store, scope)
    with database.write(actor) as transaction:
        scope = scope_of(transaction.connection, patient_id, issuer, image_id)  # more may have arrived
        events = events_of(transaction.connection, scope, searches)
        summary = _summary(transaction.connection, settings, store, scope, len(events), strays, related)
        keys = _files(transaction.connection, scope, strays)
        leave_to_finish(transaction, keys)
        empty_rows(transaction, scope)
        transaction.events.clear()  # they would name what is being erased, and the one below stands for them
        _review_the_rest(transaction, settings, scope)
        seals = erase_details(transaction.connection, events)
        transaction.audit(ERASURE, objects=summary.objects, results=summary.results, seals=seals)
    finish_erasure(database, store, answers_for=keys)
    return summary


def _look_up(
    database: Database, store: Store, patient_id: str, issuer: str | None, image_id: int | None, actor: str
) -> tuple[Scope, dict[ReceivedObject, str]]:
    """The log gets a view of each other patient's study that the operator is shown."""
    try:
        with database.read() as connection:
            scope = scope_of(connection, patient_id, issuer, image_id)
            related = related_objects(connection, scope.objects)
    except SharedIdError as error:
        _record_views(database, actor, (number for each in error.namesakes for number in each.study_ids))
        raise
    except NotOnRecordError:
        if finish_erasure(database, store):
            raise AlreadyErasedError from None
        raise
    _record_views(database, actor, (each.study_id for each in related))
    return scope, related


def _record_views(database: Database, actor: str, study_ids: Iterable[int]) -> None:
    for study_id in sorted(set(study_ids)):
        record_view(database, actor, study_id)


def _review_the_rest(transaction: Transaction, settings: Settings, scope: Scope) -> None:
    """Somebody else's images under one of her study UIDs may now stand alone."""
    uids = {each.study_uid for each in scope.objects} - {""}
    for study_id in transaction.connection.scalars(
        select(studies.c.id).where(studies.c.study_uid.in_(uids))
    ).all():
        review_study(transaction, settings, study_id)
        schedule_report(transaction, study_id, settings.study.quiet_seconds)


def _files(connection: Connection, scope: Scope, strays: Strays) -> set[str]:
    """With those that retention has on record as deleted, and could not delete yet."""
    is_purged = {each.file_key: each.purged_at for each in scope.objects}
    is_purged |= {each.file_key: each.purged_at for each in scope.results}
    pending = select(pending_deletions.c.file_key).where(pending_deletions.c.file_key.in_(is_purged))
    return {*(key for key in is_purged if not is_purged[key]), *connection.scalars(pending), *strays.hers}


def _summary(
    connection: Connection,
    settings: Settings,
    store: Store,
    scope: Scope,
    events: int,
    strays: Strays,
    related: Mapping[ReceivedObject, str],
) -> Erasure:
    hers = deliveries.c.result_id.in_([each.id for each in scope.results])
    destinations = sorted(connection.scalars(select(deliveries.c.destination).where(hers).distinct()))
    elsewhere = [
        "Backups made before now; a restore brings her back, and she must then be erased again",
        "The PACS and every other system that has her images"
        + "".join(f", and her results at {name}" for name in destinations),
        "Exports and downloads, snapshots and versions of the store, and blocks that the disk has not yet reused",
    ]
    if settings.database:
        elsewhere.append("Postgres's dead rows until they are vacuumed, its write-ahead log and its replicas")
    if listed := sum(each.keeps_its_uid for each in scope.stand_ins):
        elsewhere.append(
            f"The UIDs, side and view of {counted(listed, 'image')} that another patient's reports must go on "
            "listing as not analyzed"
        )
    elsewhere += [f"{store.locate(key)}, which cannot be read and may be hers" for key in strays.unreadable]
    return Erasure(
        studies=[_part(objects) for objects in _by_study(scope.objects)],
        objects=len(scope.objects),
        results=len(scope.results),
        files=len(_files(connection, scope, strays)),
        decisions=count(connection, decisions.c.image_id.in_(scope.image_ids)),
        events=events,
        unsent=count(connection, hers, deliveries.c.status.concat("").in_(OUTSTANDING)),
        to_remove=len(removals(connection, settings, study_ids=scope.study_ids)),
        staying=[StayingPart(**vars(_part(each)), why=related[each[0]]) for each in _by_study(related)],
        out_of_reach=elsewhere,
    )


def _by_study(objects: Iterable[ReceivedObject]) -> list[list[ReceivedObject]]:
    in_order = sorted(objects, key=lambda each: (each.study_id, each.id))
    return [list(group) for _, group in groupby(in_order, lambda each: each.study_id)]


def _part(objects: Sequence[ReceivedObject]) -> StudyPart:
    return StudyPart(
        id=objects[0].study_id,
        patient_id=objects[0].patient_id,
        names=names_in(objects),
        birth_dates=birth_dates_in(objects),
        accession_number=objects[0].accession_number,
        objects=len(objects),
    )
