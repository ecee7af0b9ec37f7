"""What waits for a person: held studies, and recalled results that a destination still shows."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from pydantic.dataclasses import dataclass
from sqlalchemy import Connection, Select, func, select

from node.records import DeliveryStatus, RecallKind, ResultKind
from node.settings.model import Settings
from node.state.database.rows import Study, load
from node.state.database.tables import deliveries, recalls, results, studies

_IS_HELD = studies.c.held_since.is_not(None)


@dataclass(frozen=True, kw_only=True)
class Removal:
    """A recalled result that somebody must delete at a destination."""

    id: int  # its delivery's
    destination: str
    study_id: int
    study_uid: str
    accession_number: str
    kind: ResultKind
    series_uid: str
    sop_instance_uid: str
    recalled_at: datetime
    recall_kind: RecallKind
    has_arrived: bool  # else it was sent, and no answer said that it was stored


def count_held(connection: Connection) -> int:
    return connection.scalar(select(func.count(studies.c.study_uid.distinct())).where(_IS_HELD)) or 0


def held_studies(connection: Connection, most: int | None = None) -> list[Study]:
    """One row for each study UID, the longest held first."""
    firsts = select(func.min(studies.c.id)).where(_IS_HELD).group_by(studies.c.study_uid.concat(""))
    query = select(studies).where(studies.c.id.in_(firsts)).order_by(*studies.c["held_since", "id"])
    return load(connection, Study, query.limit(most))


def count_to_remove(connection: Connection, settings: Settings) -> int:
    return connection.scalar(select(func.count()).select_from(_to_remove(settings).subquery())) or 0


def removals(
    connection: Connection,
    settings: Settings,
    *,
    study_ids: Collection[int] | None = None,
    ids: Collection[int] | None = None,
    most: int | None = None,
) -> list[Removal]:
    """Oldest first."""
    query = _to_remove(settings)
    if study_ids is not None:
        query = query.where(results.c.study_id.in_(study_ids))
    if ids is not None:
        query = query.where(recalls.c.delivery_id.in_(ids))
    return load(connection, Removal, query.order_by(recalls.c.delivery_id).limit(most))


def _to_remove(settings: Settings) -> Select[Any]:
    """A destination that applies rejection notes leaves nothing to do, unless it does not get ours."""
    note = deliveries.alias()
    will_not_arrive = [DeliveryStatus.REFUSED, DeliveryStatus.CANCELLED]
    applying = [each.name for each in settings.destinations if each.applies_rejections]
    return (
        select(*deliveries.c["id", "destination"], *studies.c["study_uid", "accession_number"])
        .add_columns(*results.c["study_id", "kind", "series_uid", "sop_instance_uid"])
        .add_columns(*results.c["recalled_at", "recall_kind"])
        .add_columns((deliveries.c.status == DeliveryStatus.DELIVERED).label("has_arrived"))
        .join_from(recalls, deliveries)
        .join(results, results.c.id == deliveries.c.result_id)
        .join(studies)
        .outerjoin(note, note.c.result_id == recalls.c.note_id)
        .where(recalls.c.removed_at.is_(None))
        .where(deliveries.c.destination.not_in(applying) | note.c.status.in_(will_not_arrive))
    )
