"""What became of studies' newest results. An old one that was delivered says nothing of its successor."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from node.records import STUDY_KINDS, DeliveryStatus, NoteKind, ReasonKind
from node.state.database.rows import DELIVERY_ROWS, Delivery, Result, load
from node.state.database.states import OUTSTANDING
from node.state.database.tables import analyses, images, jobs, results


@dataclass(frozen=True)
class Newest:
    results: list[Result] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)  # theirs, and any other that still waits
    behind: set[str] = field(
        default_factory=set
    )  # destinations that have an older report, and not the newest
    recalled: list[Result] = field(default_factory=list)


def newest_of(connection: Connection, study_ids: Collection[int]) -> dict[int, Newest]:
    standing = set(
        connection.scalars(
            select(jobs.c.analysis_id)
            .join_from(images, jobs)
            .join(analyses, analyses.c.id == jobs.c.analysis_id)
            .where(
                images.c.study_id.in_(study_ids),
                images.c.rejection.is_(None),
                images.c.set_aside_at.is_(None),
            )
            .where(images.c.is_current | (analyses.c.reason_kind == ReasonKind.CONFLICT))
        )
    )
    ours = results.c.study_id.in_(study_ids)
    written, sent = defaultdict(list), defaultdict(list)
    for result in load(connection, Result, select(results).where(ours)):
        written[result.study_id].append(result)
    for delivery in load(connection, Delivery, DELIVERY_ROWS.where(ours)):
        sent[delivery.study_id].append(delivery)
    return {number: _newest(written[number], sent[number], standing) for number in study_ids}


def _newest(written: Sequence[Result], sent: Sequence[Delivery], standing: set[int | None]) -> Newest:
    valid = [
        each
        for each in written
        if each.kind is not NoteKind.REJECTION
        and not each.recalled_at
        and standing.issuperset(each.analysis_ids)
    ]
    reports = [each for each in valid if each.kind in STUDY_KINDS]
    # Destinations can have a report each, so the last one written is not the only newest.
    newest = [each for each in valid if each.image_id or not any(_succeeds(other, each) for other in reports)]
    numbers = {each.id for each in newest}
    theirs = [each for each in sent if each.result_id in numbers]
    waiting = [
        each for each in sent if each.status in (*OUTSTANDING, DeliveryStatus.HELD) and each not in theirs
    ]
    kinds = {each.kind for each in reports}
    arrived = (each for each in sent if each.offered_at or each.status is not DeliveryStatus.CANCELLED)
    lacking = {
        (each.destination, each.kind) for each in arrived if each.kind in kinds and not each.recalled_at
    }
    lacking -= {(each.destination, each.kind) for each in theirs}
    recalled = [each for each in written if each.recalled_at]
    return Newest(newest, theirs + waiting, {destination for destination, _ in lacking}, recalled)


def _succeeds(new: Result, old: Result) -> bool:
    withholds_alike = set(new.withheld_ids or ()) >= set(old.withheld_ids or ())
    return (
        new.kind is old.kind
        and new.id > old.id
        and withholds_alike
        and set(new.analysis_ids) >= set(old.analysis_ids)
    )
