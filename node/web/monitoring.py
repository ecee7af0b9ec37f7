"""`/health` and `/metrics`. They say nothing of any patient."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from anyio import from_thread
from fastapi import APIRouter, Response, Security
from prometheus_client import CONTENT_TYPE_LATEST, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from sqlalchemy import Connection, func, select

from node import VERSION
from node.records import Commitment, Priority, Status, Via
from node.state.database.console_tables import daily_marks
from node.state.database.indexes import count
from node.state.database.tables import deliveries, jobs, pending_deletions, studies
from node.state.database.transaction import utc_now
from node.web.access import local_or_monitor, roles_that_may
from node.web.accounts.roles import Right
from node.web.site import CurrentSite, Site
from node.web.status import NodeStatus, node_status

router = APIRouter(tags=["Monitoring"])

RETIRED_AFTER = timedelta(days=30)  # a sender or unit that has been silent this long stops raising alerts
MAX_UNITS = 200


@dataclass(frozen=True)
class Health:
    status: str
    faults: list[str]


@router.get("/health", responses={503: {"model": Health}})
async def health(site: CurrentSite, response: Response) -> Health:
    """Whether the node can keep an image and its results now. A destination that is down is not its fault."""
    faults = await site.health.faults()
    response.status_code = 503 if faults else 200
    return Health("failing" if faults else "ok", faults)


@router.get(
    "/metrics",
    response_class=Response,
    dependencies=[Security(local_or_monitor, scopes=roles_that_may(Right.MONITOR))],
)
def metrics(site: CurrentSite) -> Response:
    """For Prometheus. The figures come from the database, so a restart loses none."""
    with site.database.read() as connection:
        status = node_status(site, connection)
        families = [*_of_queue(connection, status), *_of_peers(status), *_of_units(connection)]
        families += [*_of_commitments(connection, site), *_of_disk(connection, site, status)]
    can_receive = not from_thread.run(site.health.faults)
    families.append(_family("can_receive", "1 while the health check passes.", can_receive))
    return Response(generate_latest(_Scrape(families)), media_type=CONTENT_TYPE_LATEST)


@dataclass(frozen=True)
class _Scrape:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def _family(name: str, meaning: str, values: Mapping[Any, float] | float, label: str = "") -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"mammonode_{name}", meaning, labels=[label] if label else [])
    for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
        family.add_metric([str(key)], float(value))
    return family


def _age(since: datetime | None) -> float:
    return (utc_now() - since).total_seconds() if since else 0


def _of_queue(connection: Connection, status: NodeStatus) -> Iterator[Metric]:
    now = utc_now()
    by_status = {each: count(connection, jobs.c.status == each) for each in Status}
    waits = {each.name.lower(): 0.0 for each in Priority}
    waits |= {job.priority: _age(job.since) for job in status.oldest_waiting}
    expiries = {key: moment.timestamp() for key, moment in status.certificates.items()}
    yield _family("info", "The running release.", {VERSION: 1}, "version")
    yield _family("received_total", "Objects that were acknowledged.", sum(by_status.values()))
    yield _family("jobs", "Objects by the state of their job.", by_status, "status")
    yield _family("oldest_waiting_job_seconds", "How long the oldest open job has waited.", waits, "priority")
    yield _family("analysis_seconds", "Median time of the last 100 analyses.", status.analysis_seconds or 0)
    yield _family("failing_reports", "Studies whose report cannot be written.", status.failing_reports)
    due_at = connection.scalar(select(func.min(studies.c.report_due_at)).where(studies.c.report_due_at < now))
    yield _family("overdue_report_seconds", "How long the oldest due report has been due.", _age(due_at))
    yield _family(
        "held_studies", "Studies that wait until somebody says whose they are.", status.held_studies
    )
    yield _family("results_to_remove", "Recalled results to delete by hand.", status.results_to_remove)
    yield _family("certificate_expiry_timestamp_seconds", "When a certificate expires.", expiries, "setting")


def _of_peers(status: NodeStatus) -> Iterator[Metric]:
    now = utc_now()
    by_destination = {
        "deliveries_pending": ("Results that wait to be sent.", lambda each: each.pending),
        "deliveries_refused": (
            "Results that it refused, and that are tried again.",
            lambda each: each.refused - each.lost,
        ),
        "deliveries_lost": ("Results whose file is missing or damaged on this node.", lambda each: each.lost),
        "destination_failing": ("1 while it cannot be reached.", lambda each: bool(each.failing_since)),
        "oldest_waiting_delivery_seconds": (
            "Age of the oldest result that it has not taken.",
            lambda each: _age(each.waiting_since),
        ),
    }
    for name, (meaning, value_of) in by_destination.items():
        yield _family(
            name, meaning, {each.name: value_of(each) for each in status.destinations}, "destination"
        )
    last = {
        each.name: each.last_image_at.timestamp()
        for each in status.senders
        if each.last_image_at and now - each.last_image_at < RETIRED_AFTER and each.via is not Via.UPLOAD
    }
    yield _family("sender_last_image_timestamp_seconds", "When a sender's last object came.", last, "sender")


def _of_commitments(connection: Connection, site: Site) -> Iterator[Metric]:
    awaited, waits, declined = {}, {}, {}
    for name in (each.name for each in site.settings.destinations if each.commitment):
        ours = deliveries.c.destination == name
        tally = select(func.count(), func.min(deliveries.c.changed_at))
        awaited[name], since = connection.execute(
            tally.where(ours, deliveries.c.commitment == Commitment.AWAITED)
        ).one()
        waits[name] = _age(since)
        declined[name] = count(connection, ours, deliveries.c.commitment == Commitment.DECLINED)
    yield _family("commitments_awaited", "Results that it has yet to vouch for.", awaited, "destination")
    yield _family(
        "oldest_awaited_commitment_seconds", "Since the oldest was delivered.", waits, "destination"
    )
    yield _family("commitments_declined", "Results that it will never vouch for.", declined, "destination")


def _of_disk(connection: Connection, site: Site, status: NodeStatus) -> Iterator[Metric]:
    yield _family("disk_size_bytes", "Size of the disk that images arrive on.", status.disk_bytes)
    yield _family("disk_free_bytes", "Free space on that disk.", status.disk_free_bytes)
    yield _family("disk_days_left", "Days until images are refused.", site.forecast.days_left())
    stuck = count(connection, pending_deletions.c.is_refused)
    yield _family("undeletable_files", "Files that are due to go, and that the store will not delete.", stuck)


def _of_units(connection: Connection) -> Iterator[Metric]:
    last_at = func.max(daily_marks.c.last_at)
    units = connection.execute(
        select(daily_marks.c.unit, func.sum(daily_marks.c.images), func.sum(daily_marks.c.marks), last_at)
        .group_by(daily_marks.c.unit)
        .having(last_at > utc_now() - RETIRED_AFTER)
        .order_by(last_at.desc())
        .limit(MAX_UNITS)
    ).all()
    last = {row[0]: row[3].timestamp() for row in units}
    yield _family("unit_images_total", "Images analyzed.", {row[0]: row[1] for row in units}, "unit")
    yield _family("unit_marks_total", "Marks on those images.", {row[0]: row[2] for row in units}, "unit")
    yield _family("unit_last_image_timestamp_seconds", "When a unit's last image was analyzed.", last, "unit")
