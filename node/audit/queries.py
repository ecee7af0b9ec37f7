"""Records that meet some criteria, newest first, a page at a time; and the search for images."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    func,
    select,
    tuple_,
)

from node.audit.criteria import Criteria, studies_meant
from node.audit.outcomes import IS_REPLACED, IS_UNRESOLVED, MARKS, PARTLY_SEARCHED_IDS, UNSEARCHED_SHARE
from node.audit.period import Period
from node.records import Status
from node.state.database.base import Database
from node.state.database.indexes import unindexed
from node.state.database.states import OUTSTANDING
from node.state.database.tables import analyses, deliveries, images, jobs, results, studies

NUMBER_LIMIT = 2**62  # beyond every row's, and within what a database can bind
_BATCH = 1000
_FEW_IMAGES = 5000  # sorting their studies is quicker than walking all studies by their score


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
    unsearched_share: float | None  # of the breast, if it was searched only in part
    is_replaced: bool  # by a later copy


class Numbered(Protocol):
    @property
    def id(self) -> int: ...


Record = TypeVar("Record", bound=Numbered)


class Query(ABC, Generic[Record]):
    subject: ClassVar[str]  # what the log says was searched

    @abstractmethod
    def __init__(self, connection: Connection, criteria: Criteria) -> None: ...

    @abstractmethod
    def page(self, connection: Connection, before: int | None, limit: int) -> list[Record]:
        """`before` is the id of the last record of the page before."""

    @abstractmethod
    def rows(self) -> Select[Any]:
        """A query that gives the `study_id` of every match."""

    def first_page(self, connection: Connection) -> list[Record]:
        return self.page(connection, None, _BATCH)

    def stream(self, database: Database, page: list[Record]) -> Iterator[Record]:
        """From the first page on. Holds one in memory, and no connection while the reader takes its time."""
        yield from page
        while len(page) == _BATCH:
            with database.read() as connection:
                page = self.page(connection, page[-1].id, _BATCH)
            yield from page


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

    def __init__(self, connection: Connection, criteria: Criteria, *, unresolved: bool = False) -> None:
        """`unresolved` narrows failed or skipped objects to the views that still lack a result."""
        sets = studies_meant(connection, criteria)
        if criteria.partly_searched:
            partly = images.alias()
            sets.append(
                select(partly.c.study_id)
                .join_from(analyses, partly, partly.c.id == analyses.c.image_id)
                .where(analyses.c.unsearched_share.is_not(None))
                .correlate(None)
            )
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
        if unresolved and criteria.status in (Status.FAILED, Status.SKIPPED):
            self._conditions.append(IS_UNRESOLVED)
        if criteria.partly_searched:
            self._conditions.append(jobs.c.analysis_id.in_(PARTLY_SEARCHED_IDS))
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
                UNSEARCHED_SHARE,
                IS_REPLACED,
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

    def studies_by_score(self, connection: Connection, before: int | None, limit: int) -> list[int]:
        """The highest first, and last those without one. `before` is the last study of the page before."""
        matches, score, number = self._matches(None).order_by(None), studies.c.score, studies.c.id
        few = connection.execute(matches.limit(_FEW_IMAGES)).all()
        if len(few) < _FEW_IMAGES:
            has_match: ColumnElement[bool] = number.in_({row.study_id for row in few})
            score = unindexed(connection, score)  # type: ignore[assignment]
        else:
            own = images.c.study_id == number, (images.c.id + 0).between(self._first, self._last)
            has_match = select(1).join_from(images, jobs).where(*own, *self._conditions).exists()
        scored = select(number).where(has_match, score.is_not(None)).order_by(score.desc(), number.desc())
        unscored = select(number).where(has_match, score.is_(None)).order_by(number.desc())
        if before is None:
            parts = [scored, unscored]
        elif (last := connection.scalar(select(studies.c.score).where(number == before))) is None:
            parts = [unscored.where(number < before)]
        else:
            parts = [scored.where(tuple_(score, number) < (last, before)), unscored]
        found: list[int] = []
        for part in parts:
            found += connection.scalars(part.limit(limit - len(found)))
        return found

    def rows(self) -> Select[Any]:
        return self._matches(None)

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
