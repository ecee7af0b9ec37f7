"""Where a study's result is, and if it is stuck, why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select

from node.audit.contents import StudyImage, mammograms_among
from node.audit.wording import counted
from node.records import DeliveryStatus, Status
from node.settings.model import Settings
from node.state.database.indexes import count
from node.state.database.rows import (
    Study,
)
from node.state.database.states import OPEN
from node.state.database.tables import deliveries, destination_states, jobs, results
from node.state.database.transaction import utc_now
from node.state.lock import is_running

Level = Literal["fault", "waiting", "note", "done"]
_LEVELS: tuple[Level, ...] = ("fault", "waiting", "note", "done")


@dataclass(frozen=True)
class Note:
    level: Level
    text: str


def standing_of(
    connection: Connection, settings: Settings, study: Study, contents: Sequence[StudyImage]
) -> list[Note]:
    """The gravest first."""
    notes = [
        *_of_images(connection, contents),
        *_of_report(study, contents),
        *_of_deliveries(connection, settings, study.id),
    ]
    # With Postgres the dispatcher may be on another machine.
    if any(note.level == "waiting" for note in notes) and not (
        settings.database or is_running(settings.data_dir)
    ):
        notes.append(Note("fault", "The node is not running, so nothing moves. Start it."))
    return sorted(notes, key=lambda note: _LEVELS.index(note.level))


def _of_images(connection: Connection, contents: Sequence[StudyImage]) -> Iterator[Note]:
    mammograms = mammograms_among(contents)
    if waiting := [image for image in contents if image.status in OPEN]:
        queued = count(connection, jobs.c.status == Status.QUEUED)
        why = next((f" {image.reason}." for image in waiting if image.reason), "")
        text = (
            f"Waiting for analysis: {counted(len(waiting), 'image')}, with {queued} in the whole queue.{why}"
        )
        yield Note("waiting", text)
    unreadable = [image for image in contents if not image.is_mammogram and image.status == Status.FAILED]
    by_cause: dict[tuple[Status, str | None], list[str]] = {}
    for image in [*mammograms, *unreadable]:
        if image.status in (Status.FAILED, Status.SKIPPED):
            by_cause.setdefault((image.status, image.reason), []).append(image.name)
    for (status, reason), names in by_cause.items():
        which = ", ".join(names) if len(names) <= 4 else counted(len(names), "image")
        failed = status == Status.FAILED
        yield Note(
            "fault" if failed else "note", f"{which} {'failed' if failed else 'not analyzed'}: {reason}."
        )
    if not mammograms and not waiting:
        yield Note("note", "The study holds no mammogram, so it gets no report.")


def _of_report(study: Study, contents: Sequence[StudyImage]) -> Iterator[Note]:
    if study.report_error:
        yield Note("fault", f"A report cannot be written, and is tried again: {study.report_error}.")
    elif study.report_due_at and any(image.is_mammogram for image in contents):
        if study.report_due_at > utc_now():
            until = f"{study.report_due_at:%H:%M:%S} UTC"
            yield Note("waiting", f"Not all four views are here, so the report waits for more until {until}.")
        else:
            yield Note("waiting", "The report follows as soon as the sender has finished with this study.")


def _of_deliveries(connection: Connection, settings: Settings, study_id: int) -> Iterator[Note]:
    sent = connection.execute(
        select(*deliveries.c["destination", "status"], func.count().label("number"))
        .add_columns(
            func.max(deliveries.c.answer).label("answer"), func.max(deliveries.c.changed_at).label("at")
        )
        .join_from(results, deliveries, isouter=True)
        .where(results.c.study_id == study_id)
        .group_by(deliveries.c.destination, deliveries.c.status)
    ).all()
    if sent and not any(row.destination for row in sent):
        why = "silent mode is on" if settings.silent else "it had no destination when it came"
        yield Note("note", f"The study's results are kept here and were not sent: {why}.")
    for row in (row for row in sent if row.destination):
        what, name = counted(row.number, "result"), row.destination
        if row.status == DeliveryStatus.DELIVERED:
            yield Note("done", f"Delivered to {name}: {what}, the last at {row.at:%Y-%m-%d %H:%M:%S} UTC.")
        elif row.status == DeliveryStatus.CANCELLED:
            yield Note("note", f"An operator cancelled {what} for {name}.")
        elif obstacle := _obstacle(connection, settings, name):
            yield Note("fault", f"Waiting for {name}: {what}. {obstacle}.")
        elif row.status == DeliveryStatus.REFUSED:
            yield Note("fault", f"{name} refused {what}: {row.answer}. The node keeps trying.")
        else:
            yield Note("waiting", f"On the way to {name}: {what}.")


def _obstacle(connection: Connection, settings: Settings, name: str) -> str | None:
    if not settings.destinations_named([name]):
        return "It is no longer in the settings; put it back, or cancel"
    if settings.silent:
        return "Silent mode is on"
    state = connection.execute(select(destination_states).where(destination_states.c.name == name)).first()
    if state and state.failing_since:
        return f"Failing since {state.failing_since:%Y-%m-%d %H:%M} UTC: {state.error}. The node keeps trying"
    return None
