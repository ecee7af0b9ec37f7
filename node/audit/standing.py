"""Where a study's result is, and if it is stuck, why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, func, select

from node.analysis.results.classes import RECALL_REASONS
from node.audit.attention import removals
from node.audit.contents import StudyImage, mammograms_among
from node.audit.newest import Newest, newest_of
from node.audit.wording import REJECTIONS, counted, not_searched
from node.records import DeliveryStatus, NoteKind, ReasonKind, Status
from node.settings.model import Settings
from node.state.database.dossier import rows_sharing_uid
from node.state.database.indexes import count
from node.state.database.rows import (
    Study,
)
from node.state.database.states import OPEN
from node.state.database.tables import deliveries, destination_states, jobs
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
    if study.erased_at:
        return [
            Note("note", f"The patient was erased on {study.erased_at:%Y-%m-%d}. Only the counts remain.")
        ]
    alike = rows_sharing_uid(connection, study.id)
    newest = newest_of(connection, [study.id])[study.id]
    is_stopped = any(each.held_since or each.withdrawn_at for each in alike)
    notes = [
        *_of_patient(study, alike),
        *_of_images(connection, contents),
        *_of_exclusions(contents),
        *(() if is_stopped else _of_report(study, contents)),
        *(() if is_stopped else _of_unsent(settings, study, newest)),
        *_of_deliveries(connection, settings, newest),
        *_of_recalls(connection, settings, study, newest),
    ]
    # With Postgres the dispatcher may be on another machine.
    if any(note.level == "waiting" for note in notes) and not (
        settings.database or is_running(settings.data_dir)
    ):
        notes.append(Note("fault", "The node is not running, so nothing moves. Start it."))
    return sorted(notes, key=lambda note: _LEVELS.index(note.level))


def _of_patient(study: Study, alike: Sequence[Study]) -> Iterator[Note]:
    if since := next((each.held_since for each in alike if each.held_since), None):
        why = "its images name more than one patient. Nothing goes out until an operator says whose it is"
        yield Note("fault", f"Held since {since:%Y-%m-%d %H:%M} UTC: {why}.")
    if at := next((each.withdrawn_at for each in alike if each.withdrawn_at), None):
        yield Note(
            "note", f"An operator withdrew the study at {at:%Y-%m-%d %H:%M} UTC. Nothing more is sent."
        )
    if others := [f"study {each.id}" for each in alike if each.id != study.id]:
        yield Note("note", f"The same study UID came under another patient ID, as {', '.join(others)}.")


def _of_exclusions(contents: Sequence[StudyImage]) -> Iterator[Note]:
    standing = {
        image.sop_instance_uid: image for image in contents if image.is_current and image.is_mammogram
    }
    by_cause = defaultdict(list)
    for image in standing.values():
        if image.rejection:
            by_cause[f"{REJECTIONS[image.rejection]}, and in no new report"].append(image.name)
        elif image.set_aside_at:
            by_cause["set aside, as the study was given to another patient"].append(image.name)
    for cause, names in by_cause.items():
        yield Note("note", f"{_which(names)} {cause}.")
    for image in contents:
        good = standing.get(image.sop_instance_uid)
        if good and good.id < image.id and image.reason_kind is ReasonKind.UNREADABLE:
            yield Note(
                "note", f"A later copy of {good.name} failed, and the earlier one stands: {image.reason}."
            )


def _which(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else counted(len(names), "image")


def _of_images(connection: Connection, contents: Sequence[StudyImage]) -> Iterator[Note]:
    mammograms = mammograms_among(contents)
    if waiting := [image for image in contents if image.status in OPEN]:
        queued = count(connection, jobs.c.status == Status.QUEUED)
        why = next((f" {image.reason}." for image in waiting if image.reason), "")
        text = (
            f"Waiting for analysis: {counted(len(waiting), 'image')}, with {queued} in the whole queue.{why}"
        )
        yield Note("waiting", text)
    unreadable = [image for image in contents if not image.is_mammogram and image.state[0] == "failed"]
    by_cause: dict[tuple[Status, str | None], list[str]] = {}
    for image in [*mammograms, *unreadable]:
        if image.status in (Status.FAILED, Status.SKIPPED):
            by_cause.setdefault((image.status, image.reason), []).append(image.name)
    for (status, reason), names in by_cause.items():
        which = _which(names)
        failed = status == Status.FAILED
        yield Note(
            "fault" if failed else "note", f"{which} {'failed' if failed else 'not analyzed'}: {reason}."
        )
    for image in mammograms:
        if image.unsearched_share is not None:
            gap = not_searched(image.unsearched_share)
            yield Note(
                "note",
                f"{image.name} was searched only in part ({gap}), and that part is not known to be clear.",
            )
    if not mammograms and not waiting:
        yield Note("note", "The study holds no mammogram, so it gets no report.")


def _of_report(study: Study, contents: Sequence[StudyImage]) -> Iterator[Note]:
    if study.report_error:
        yield Note("fault", f"A report cannot be written, and is tried again: {study.report_error}.")
    elif study.report_due_at and any(image.is_mammogram for image in contents):
        if study.report_due_at > utc_now():
            until = f"{study.report_due_at:%H:%M:%S} UTC"
            yield Note("waiting", f"More images may follow, so the report waits until {until}.")
        else:
            yield Note("waiting", "The report follows as soon as the sender has finished with this study.")


def _of_unsent(settings: Settings, study: Study, newest: Newest) -> Iterator[Note]:
    for name in () if study.report_due_at else sorted(newest.behind):
        yield Note(
            "fault", f"{name} has an older report, and the newest was not sent there. Resend the study."
        )
    if newest.results and not newest.deliveries and not newest.behind:
        why = "silent mode is on" if settings.silent else "it had no destination when it came"
        yield Note("note", f"The study's results are kept here and were not sent: {why}.")


def _of_deliveries(connection: Connection, settings: Settings, newest: Newest) -> Iterator[Note]:
    groups = defaultdict(list)
    for each in newest.deliveries:
        noun = "rejection note" if each.kind is NoteKind.REJECTION else "result"
        groups[each.destination, each.status, noun, bool(each.is_file_lost)].append(each.id)
    for (name, status, noun, is_file_lost), ids in sorted(groups.items()):
        latest = select(func.max(deliveries.c.answer), func.max(deliveries.c.changed_at))
        answer, at = connection.execute(latest.where(deliveries.c.id.in_(ids))).one()
        what = counted(len(ids), noun)
        if status == DeliveryStatus.DELIVERED:
            yield Note("done", f"Delivered to {name}: {what}, the last at {at:%Y-%m-%d %H:%M:%S} UTC.")
        elif status == DeliveryStatus.CANCELLED:
            yield Note("note", f"An operator cancelled {what} for {name}.")
        elif status == DeliveryStatus.HELD:
            yield Note("note", f"Held back from {name}: {what}.")
        elif is_file_lost:
            yield Note("fault", f"The node has lost the file of {what} for {name}. {answer}.")
        elif obstacle := _obstacle(connection, settings, name):
            yield Note("fault", f"Waiting for {name}: {what}. {obstacle}.")
        elif status == DeliveryStatus.REFUSED:
            yield Note("fault", f"{name} refused {what}: {answer}. The node keeps trying.")
        else:
            yield Note("waiting", f"On the way to {name}: {what}.")


def _of_recalls(connection: Connection, settings: Settings, study: Study, newest: Newest) -> Iterator[Note]:
    for kind, number in Counter(each.recall_kind for each in newest.recalled if each.recall_kind).items():
        yield Note("note", f"Recalled {counted(number, 'result')}. {RECALL_REASONS[kind]}.")
    left = Counter(each.destination for each in removals(connection, settings, study_ids=[study.id]))
    for name, number in left.items():
        yield Note(
            "fault",
            f"{name} may still show {counted(number, 'recalled result')}, to be removed there by hand.",
        )


def _obstacle(connection: Connection, settings: Settings, name: str) -> str | None:
    if not settings.destinations_named([name]):
        return "It is no longer in the settings; put it back, or cancel"
    if settings.silent:
        return "Silent mode is on"
    state = connection.execute(select(destination_states).where(destination_states.c.name == name)).first()
    if state and state.failing_since:
        return f"Failing since {state.failing_since:%Y-%m-%d %H:%M} UTC: {state.error}. The node keeps trying"
    return None
