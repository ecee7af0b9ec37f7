"""The images and the events that meet some criteria, newest first, a page at a time."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, Select, case, func, select, tuple_

from node.audit.criteria import Criteria, studies_meant
from node.audit.period import Period
from node.audit.wording import describe
from node.records import Status
from node.state.database.base import Database
from node.state.database.indexes import unindexed
from node.state.database.states import OUTSTANDING
from node.state.database.tables import analyses, audit_events, deliveries, images, jobs, results, studies

NUMBER_LIMIT = 2**62  # beyond every row's, and within what a database can bind
_BATCH = 1000


@dataclass(frozen=True)
class ImageRow:
    id: int
    study_id: int
    received_at: datetime
    sender: str
    unit: str
    side: str
    view: str
    sop_instance_uid: str
    sha256: str
    purged_at: datetime | None
    accession_number: str
    patient_id: str
    study_uid: str
    status: Status
    reason: str | None
    marks: int | None  # null unless analyzed


@dataclass(frozen=True, kw_only=True)
class Event:
    id: int
    at: datetime
    actor: str
    action: str
    study_id: int | None
    image_id: int | None
    summary: str
    detail: dict[str, Any]
    hash: str

    @classmethod
    def of(cls, row: Row[Any]) -> "Event":
        try:
            detail = dict(json.loads(row.detail))
        except (ValueError, TypeError):  # tampered with, and so the very row that an auditor wants to see
            detail = {"unreadable": str(row.detail)}
        values: dict[str, Any] = row._asdict() | {"detail": detail}
        return cls(summary=describe(row.action, detail), **values)


Record = TypeVar("Record", ImageRow, Event)
MARKS = case((jobs.c.status == Status.ANALYZED, analyses.c.marks)).label("marks")


class Query(ABC, Generic[Record]):
    subject: ClassVar[str]  # what the log says was searched

    @abstractmethod
    def __init__(self, connection: Connection, criteria: Criteria) -> None: ...

    @abstractmethod
    def page(self, connection: Connection, before: int | None, limit: int) -> list[Record]:
        """`before` is the id of the last record of the page before."""

    def stream(self, database: Database) -> Iterator[Record]:
        """Holds one page in memory, and no connection while the reader takes its time."""
        before = None
        while True:
            with database.read() as connection:
                page = self.page(connection, before, _BATCH)
            yield from page
            if len(page) < _BATCH:
                return
            before = page[-1].id


def received_in(connection: Connection, period: Period) -> tuple[int, int, int]:
    """How many images came in the period, and the lowest and highest of their numbers."""
    if not period:
        return connection.scalar(select(func.count()).select_from(images)) or 0, 0, NUMBER_LIMIT
    number = images.c.id + 0  # or the planner may walk all images in the order of their numbers
    query = select(func.count(), func.min(number), func.max(number)).where(
        *period.holds(images.c.received_at)
    )
    count, first, last = connection.execute(query).one()
    return count, first or 0, last or 0


class ImageQuery(Query[ImageRow]):
    """One index leads, the most selective; the other conditions only filter what it yields."""

    subject = "images"

    def __init__(self, connection: Connection, criteria: Criteria) -> None:
        sets = studies_meant(connection, criteria)
        if criteria.undelivered:
            waiting = select(results.c.study_id).join_from(deliveries, results)
            sets.append(waiting.where(deliveries.c.status.in_(OUTSTANDING)))
        is_rare = criteria.status is not Status.ANALYZED
        leads_by_status = criteria.status and not sets and (is_rare or not criteria.sender)
        self._number = jobs.c.image_id if leads_by_status else images.c.id
        self._place = unindexed(connection, self._number) if sets else self._number
        self._conditions: list[ColumnElement[bool]] = [images.c.study_id.in_(each) for each in sets]
        if criteria.status:
            status = jobs.c.status if leads_by_status else unindexed(connection, jobs.c.status)
            self._conditions.append(status == criteria.status)
        if criteria.sender:
            sender = unindexed(connection, images.c.sender) if sets or leads_by_status else images.c.sender
            self._conditions.append(sender == criteria.sender)
        if criteria.uid and connection.scalar(select(select(images).where(_has_uid(criteria.uid)).exists())):
            self._conditions.append(_has_uid(criteria.uid))
        self._conditions += criteria.period.holds(unindexed(connection, images.c.received_at))
        self._first, self._last = 0, NUMBER_LIMIT
        if criteria.period and not sets:
            _, self._first, self._last = received_in(connection, criteria.period)

    def page(self, connection: Connection, before: int | None, limit: int) -> list[ImageRow]:
        query = (
            self._matches(before)
            .add_columns(
                *images.c["received_at", "sender", "unit", "side", "view", "sop_instance_uid", "sha256"],
                images.c.purged_at,
                *studies.c["accession_number", "patient_id", "study_uid"],
                *jobs.c["status", "reason"],
                MARKS,
            )
            .outerjoin(studies)
            .outerjoin(analyses, analyses.c.id == jobs.c.analysis_id)
        )
        return [ImageRow(*row) for row in connection.execute(query.limit(limit))]

    def studies(self, connection: Connection, before: int | None, limit: int) -> dict[int, int]:
        """Each study's number, with that of its newest matching image, which gives the study its place."""
        found: dict[int, int] = {}
        cursor = before
        while len(found) < limit and (rows := connection.execute(self._matches(cursor).limit(_BATCH)).all()):
            earlier = self._on_earlier_pages(connection, {row.study_id for row in rows}, before)
            for row in rows:
                if row.study_id not in earlier and len(found) < limit:
                    found.setdefault(row.study_id, row.id)
            if len(rows) < _BATCH:
                break
            cursor = rows[-1].id
        return found

    def _on_earlier_pages(self, connection: Connection, among: set[int], before: int | None) -> set[int]:
        if before is None:
            return set()
        newer = select(images.c.id).where(images.c.study_id.in_(among), images.c.id + 0 >= before)
        numbers = connection.scalars(newer.limit(_BATCH)).all()
        query = select(images.c.study_id).join_from(images, jobs).where(*self._conditions)
        return set(connection.scalars(query.where(self._number.in_(numbers))))

    def _matches(self, before: int | None) -> Select[Any]:
        query = select(images.c.id, images.c.study_id).join_from(images, jobs).where(*self._conditions)
        query = query.where(self._place.between(self._first, before - 1 if before else self._last))
        return query.order_by(self._place.desc())


def _has_uid(uid: str) -> ColumnElement[bool]:
    return (images.c.sop_instance_uid == uid) | (images.c.series_uid == uid)


class EventQuery(Query[Event]):
    subject = "events"

    def __init__(self, connection: Connection, criteria: Criteria) -> None:
        sets = studies_meant(connection, criteria)
        self._period = criteria.period
        self._conditions = [audit_events.c.study_id.in_(each) for each in sets]
        self._at = unindexed(connection, audit_events.c.at) if sets else audit_events.c.at
        # Most events are the node's own or a sender's; any other actor narrows more than an action does.
        by_action = criteria.action and (criteria.actor == "node" or criteria.actor.startswith("sender:"))
        leader = None if sets else "action" if by_action or not criteria.actor else "actor"
        for name in ("action", "actor"):
            if value := getattr(criteria, name):
                column = audit_events.c[name]
                self._conditions.append(
                    (column if name == leader else unindexed(connection, column)) == value
                )

    def page(self, connection: Connection, before: int | None, limit: int) -> list[Event]:
        query, period = select(audit_events).where(*self._conditions), self._period
        if before:
            last = audit_events.alias()
            at = select(last.c.at).where(last.c.id == before).scalar_subquery()
            query = query.where(self._at <= at, tuple_(self._at, audit_events.c.id) < tuple_(at, before))
            period = replace(period, end=None)  # of two upper bounds, the index might be given the looser
        query = query.where(*period.holds(self._at)).order_by(self._at.desc(), audit_events.c.id.desc())
        return [Event.of(row) for row in connection.execute(query.limit(limit))]
