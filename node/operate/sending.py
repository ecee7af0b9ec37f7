"""Sends results that are already there: one study's again, or those of a silent period for the first time."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from node.audit.period import Period
from node.audit.wording import counted
from node.flow.correct.review import update_hold
from node.flow.deliver.outbox import queue_deliveries
from node.flow.report.completion import schedule_report
from node.flow.report.plan import plan_reports
from node.operate.requests import NothingToDoError, send_again
from node.records import DeliveryStatus, Priority, Via
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.dossier import Dossier, View, load_dossier
from node.state.database.tables import images, jobs, studies
from node.state.database.transaction import Transaction


@dataclass(frozen=True, kw_only=True)
class SentPeriod:
    studies: int
    results: int
    held: int  # studies, like those below
    withdrawn: int
    pulled: int  # fetched from a PACS, where old exams get no marks unasked
    other: int  # sent already, routed nowhere, or with no stored result

    @property
    def message(self) -> str:
        left = {"held": self.held, "withdrawn": self.withdrawn, "pulled from a PACS": self.pulled}
        left["sent already, routed elsewhere or with no stored result"] = self.other
        rest = "; ".join(f"{count} {why}" for why, count in left.items() if count)
        studies = f"{self.studies} {'study' if self.studies == 1 else 'studies'}"
        return f"Sending {counted(self.results, 'result')} of {studies}." + (
            f" Left out: {rest}." if rest else ""
        )


def send_latest(
    transaction: Transaction,
    settings: Settings,
    study_id: int,
    *,
    image_id: int | None,
    destination: str | None,
) -> int:
    """Also to a destination that never had them, as after a silent week. Returns how many results will go."""
    _require_a_way_out(settings, destination)
    dossier = load_dossier(transaction.connection, study_id)
    if dossier.is_held:
        raise NothingToDoError("The study is held; say whose it is first")
    if dossier.is_withdrawn:
        raise NothingToDoError("The study was withdrawn")
    views = [view for view in dossier.views if view.stands and view.study_id == study_id]
    if not views:
        raise NothingToDoError("No image of the study stands: it has none, or they were rejected or replaced")
    # Naming a destination overrules a rule that kept the whole study from it, but not one that singled out an image.
    if destination and not any(view.may_go_to(destination) for view in views):
        for view in views:
            transaction.update(jobs, view.id, allowed=[*(view.allowed or ()), destination])
    names = [destination] if destination else sorted(dossier.audience)
    if not settings.destinations_named(names):
        raise NothingToDoError("The study was routed to no destination; name one")
    if count := _send(transaction, settings, study_id, names, image_id=image_id, repeat=True):
        return count
    raise NothingToDoError(
        "No stored result that stands is of a kind that the destination takes, and routed there"
    )


def send_period(
    settings: Settings, database: Database, period: Period, *, destination: str | None, actor: str
) -> SentPeriod:
    """Goes live with the studies received in the period. It repeats nothing, so it can be run twice."""
    _require_a_way_out(settings, destination)
    if not period.start:
        raise NothingToDoError("Give the start of the period")
    names = [destination] if destination else [each.name for each in settings.destinations]
    with database.write(actor) as transaction:
        transaction.audit("operator.send_period", period=str(period), destination=destination)
    with database.read() as connection:
        received = select(images.c.study_id).where(*period.holds(images.c.received_at), images.c.is_mammogram)
        with_uid = select(studies.c.id).where(studies.c.id.in_(received), studies.c.study_uid != "")
        found = connection.scalars(with_uid.order_by(studies.c.id)).all()
    tally: Counter[str] = Counter()
    for study_id in found:
        with database.write(actor) as transaction:  # one each, so that receiving goes on
            dossier = update_hold(transaction, study_id)
            if left_out := _why_left_out(dossier, _is_only_pulled(transaction.connection, dossier)):
                tally[left_out] += study_id == dossier.studies[0].id
            elif count := _send(transaction, settings, study_id, names, image_id=None, repeat=False):
                transaction.audit("operator.resend", study_id=study_id, destination=destination)
                tally.update(studies=1, results=count)
            else:
                tally["other"] += 1
    return SentPeriod(**{name: tally[name] for name in SentPeriod.__annotations__})


def _why_left_out(dossier: Dossier, is_pulled: bool) -> str | None:
    causes = {"withdrawn": dossier.is_withdrawn, "held": dossier.is_held, "pulled": is_pulled}
    return next((cause for cause, holds in causes.items() if holds), None)


def _is_only_pulled(connection: Connection, dossier: Dossier) -> bool:
    """Once a sender has sent it too, to be routed somewhere, it is a study like any other."""
    ours = images.c.id.in_([view.id for view in dossier.views])
    copies = connection.execute(select(images.c.via, jobs.c.allowed).join_from(images, jobs).where(ours))
    return {each.via for each in copies if each.via == Via.PULL or each.allowed != []} == {Via.PULL}


def _require_a_way_out(settings: Settings, destination: str | None) -> None:
    if settings.silent:
        raise NothingToDoError("The node is in silent mode, and sends nothing")
    if destination and not settings.destinations_named([destination]):
        raise NothingToDoError(f"No destination is named {destination!r}")


def _send(
    transaction: Transaction,
    settings: Settings,
    study_id: int,
    names: Collection[str],
    *,
    image_id: int | None,
    repeat: bool,
) -> int:
    connection = transaction.connection
    views = load_dossier(connection, study_id).views
    _route(transaction, [view for view in views if view.stands and view.study_id == study_id], names)
    dossier, plan = load_dossier(connection, study_id), plan_reports(connection, settings, study_id)
    latest = [
        (result, name)
        for view in plan.shown
        if image_id in (None, view.id)
        for result in dossier.newest_results_of(view)
        for name in names
        if view.may_go_to(name)
    ]
    latest += [] if image_id else [(report, name) for report, name in plan.ready if name in names]
    count = 0
    priority = Priority.HIGH if repeat else Priority.LOW  # a period waits behind today's patients
    for result, name in (each for each in latest if not each[0].purged_at):
        if (delivery := dossier.delivery_of(result, name)) is None:
            count += queue_deliveries(transaction, settings.destinations_named([name]), result.id, priority)
        elif repeat:
            send_again(transaction, [] if delivery.status is DeliveryStatus.PENDING else [delivery])
            count += 1
    # A destination from which a rule keeps an image needs its own version of a report that is still stored.
    stored = {report.kind for report in dossier.reports if not report.purged_at}
    versions = (each for each in plan.missing if each.report.kind in stored)
    if unwritten := sum(name in names for each in versions for name in each.destinations):
        schedule_report(transaction, study_id, settings.study.quiet_seconds)
    return count + unwritten


def _route(transaction: Transaction, views: Sequence[View], names: Iterable[str]) -> None:
    """So that later results follow."""
    for view in views:
        if new := [name for name in names if view.may_go_to(name) and name not in view.destinations]:
            transaction.update(jobs, view.id, destinations=[*view.destinations, *new])
