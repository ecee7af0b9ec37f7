"""How the node is doing, for the overview, the API and the metrics. None of it is about a patient."""

import shutil
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import Any

from sqlalchemy import Connection, bindparam, case, func, select

from node.audit.attention import count_held, count_to_remove
from node.audit.outcomes import IS_UNRESOLVED
from node.audit.period import Period
from node.flow.receive.spool import has_room
from node.records import DeliveryStatus, Priority, Status, Via
from node.settings.model import Settings
from node.state.database.indexes import count, distinct_values, unindexed
from node.state.database.states import OPEN, OUTSTANDING
from node.state.database.tables import analyses, deliveries, destination_states, images, jobs, studies
from node.state.database.transaction import utc_now
from node.web.site import Site

_HOUR, _WEEK = timedelta(hours=1), timedelta(days=7)
_HAS_IMAGE = images.c.id == jobs.c.image_id
_FRONT_OF_QUEUE = (  # a job that has had an outcome waits since it was queued again
    select(images.c.study_id)
    .add_columns(
        case((jobs.c.analysis_id.is_(None), images.c.received_at), else_=jobs.c.changed_at).label("since")
    )
    .join_from(jobs, images)
    .where(jobs.c.status == bindparam("status"), jobs.c.priority == bindparam("priority"))
    .order_by(jobs.c.priority, jobs.c.image_id)
    .limit(100)
)


@dataclass(frozen=True, kw_only=True)
class WaitingJob:
    priority: str
    study_id: int
    since: datetime


@dataclass(frozen=True, kw_only=True)
class SenderState:
    name: str
    last_image_at: datetime | None
    via: Via | None  # how that image came


@dataclass(frozen=True, kw_only=True)
class DestinationState:
    name: str
    address: str | None  # null if the settings no longer name it, and results still wait for it
    pending: int
    refused: int
    lost: int  # of the refused: their file is missing or damaged here, which is no fault of the destination
    waiting_since: datetime | None
    last_delivered_at: datetime | None
    failing_since: datetime | None
    error: str | None


@dataclass(frozen=True, kw_only=True)
class NodeStatus:
    queued: int
    running: int
    failed_this_week: int  # like the next, only those that still lack a result
    not_analyzed_this_week: int  # mammograms
    partly_searched_this_week: int
    failing_reports: int
    held_studies: int
    results_to_remove: int  # recalled, and still to be deleted by hand at a destination
    oldest_waiting: list[WaitingJob]  # of each priority
    received_by_hour: dict[datetime, int]  # the last 24, by their start
    analysis_seconds: float | None  # the median of the last 100
    senders: list[SenderState]
    destinations: list[DestinationState]
    disk_bytes: int
    disk_free_bytes: int
    disk_has_room: bool
    certificates: dict[str, datetime]  # when each expires


def node_status(site: Site, connection: Connection) -> NodeStatus:
    now = utc_now()
    disk_bytes, disk_free_bytes, disk_has_room = _disk(site)
    latest = select(analyses.c.seconds, analyses.c.marks).order_by(analyses.c.id.desc()).limit(100)
    seconds = [row.seconds for row in connection.execute(latest) if row.seconds and row.marks is not None]
    this_week = jobs.c.changed_at > now - _WEEK
    came_this_week, status = images.c.received_at > now - _WEEK, unindexed(connection, jobs.c.status)
    return NodeStatus(
        queued=count(connection, jobs.c.status == Status.QUEUED),
        running=count(connection, jobs.c.status == Status.RUNNING),
        failed_this_week=count(
            connection, jobs.c.status == Status.FAILED, this_week, _HAS_IMAGE, IS_UNRESOLVED
        ),
        not_analyzed_this_week=count(
            connection, status == Status.SKIPPED, came_this_week, _HAS_IMAGE, IS_UNRESOLVED
        ),
        partly_searched_this_week=count(
            connection,
            analyses.c.unsearched_share.is_not(None),
            unindexed(connection, analyses.c.finished_at) > now - _WEEK,
            (jobs.c.image_id == analyses.c.image_id) & (jobs.c.analysis_id == analyses.c.id),
            _HAS_IMAGE & images.c.is_current,
        ),
        failing_reports=count(
            connection,
            studies.c.report_due_at > now - timedelta(days=3650),
            studies.c.report_error.is_not(None),
        ),
        held_studies=count_held(connection),
        results_to_remove=count_to_remove(connection, site.settings),
        oldest_waiting=_oldest_waiting(connection),
        received_by_hour=_received_by_hour(connection, now),
        analysis_seconds=median(seconds) if seconds else None,
        senders=_senders(connection, site.settings),
        destinations=_destinations(connection, site.settings),
        disk_bytes=disk_bytes,
        disk_free_bytes=disk_free_bytes,
        disk_has_room=disk_has_room,
        certificates=site.certificates,
    )


def _disk(site: Site) -> tuple[int, int, bool]:
    try:
        disk = shutil.disk_usage(site.store.incoming)
        return disk.total, disk.free, has_room(site.store.incoming)
    except OSError:  # not mounted, which is when the other figures are wanted most
        return 0, 0, False


def _received_by_hour(connection: Connection, now: datetime) -> dict[datetime, int]:
    hours = [now.replace(minute=0, second=0, microsecond=0) - back * _HOUR for back in range(23, -1, -1)]
    within = (Period(hour, hour + _HOUR).holds(images.c.received_at) for hour in hours)
    counts = select(*(select(func.count()).where(*each).scalar_subquery() for each in within))
    return dict(zip(hours, connection.execute(counts).one(), strict=True))


def _oldest_waiting(connection: Connection) -> list[WaitingJob]:
    found = []
    for priority in Priority:
        keys = [{"status": status, "priority": priority} for status in OPEN]
        if front := [row for key in keys for row in connection.execute(_FRONT_OF_QUEUE, key)]:
            oldest = min(front, key=lambda row: row.since)
            found.append(
                WaitingJob(priority=priority.name.lower(), study_id=oldest.study_id, since=oldest.since)
            )
    return sorted(found, key=lambda job: job.since)


def _senders(connection: Connection, settings: Settings) -> list[SenderState]:
    names = {*distinct_values(connection, images.c.sender), *(each.ae_title for each in settings.senders)}
    last = select(*images.c["received_at", "via"]).where(images.c.sender == bindparam("name"))
    last = last.order_by(images.c.received_at.desc()).limit(1)
    found = []
    for name in sorted(names):
        at, via = connection.execute(last, {"name": name}).first() or (None, None)
        found.append(SenderState(name=name, last_image_at=at, via=via and Via(via)))
    return found


def _destinations(connection: Connection, settings: Settings) -> list[DestinationState]:
    addresses = {
        each.name: str(each.url or f"{each.ae_title} at {each.host}:{each.port}")
        for each in settings.destinations
    }
    states = {row.name: row._asdict() for row in connection.execute(select(destination_states))}
    found = []
    for name in dict.fromkeys([*addresses, *distinct_values(connection, deliveries.c.destination)]):
        ours = deliveries.c.destination == name
        waiting = select(func.count(), func.min(deliveries.c.created_at))
        tally = {
            each: connection.execute(waiting.where(ours, deliveries.c.status == each)).one()
            for each in OUTSTANDING
        }
        since = min((row[1] for row in tally.values() if row[0]), default=None)
        if name in addresses or since:
            never_tried = {"name": name, "last_delivered_at": None, "failing_since": None, "error": None}
            counts = {
                "pending": tally[DeliveryStatus.PENDING][0],
                "refused": tally[DeliveryStatus.REFUSED][0],
                "lost": count(
                    connection, ours, deliveries.c.status == DeliveryStatus.REFUSED, deliveries.c.is_file_lost
                ),
            }
            state: dict[str, Any] = states.get(name, never_tried) | counts
            found.append(DestinationState(address=addresses.get(name), waiting_since=since, **state))
    return found
