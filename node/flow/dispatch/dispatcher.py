"""Keeps the workers busy. Each round records what they finished and claims more, in one transaction."""

import logging
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from io import BytesIO

from sqlalchemy import bindparam, exists, select

from models.loader import ModelError
from node.dicom.header import UnreadableError, read_header
from node.dicom.purpose import why_not_a_mammogram
from node.errors import NodeError
from node.flow.correct.routes import Prospect, prospect_of
from node.flow.dispatch.settle import settle
from node.flow.steps import IDLE_SECONDS, Step
from node.records import Reason, ReasonKind, Status
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.rows import (
    JOB_ROWS,
    Job,
    load,
)
from node.state.database.states import OPEN, move_job
from node.state.database.tables import headers, images, jobs
from node.state.database.transaction import Transaction
from node.state.store.base import Store, StoredFile
from node.workers.base import OtherBuildError, TaskCrashedError, Workers, WorkersUnavailableError
from node.workers.options import analysis_options
from node.workers.task import Finished, analyze_stored, build_of

log = logging.getLogger("mammonode")

MAX_CRASHES = 3
MAX_ANALYZED_BYTES = 160 << 20  # holds the largest image that is decoded; tomosynthesis runs to gigabytes
_MAX_REST_SECONDS = 30
_INTERRUPTED = Reason(ReasonKind.INTERRUPTED, "Its analysis was interrupted, and starts again")

_earlier, _earlier_job = images.alias(), jobs.alias()
NEXT_JOBS = (
    JOB_ROWS.where(
        jobs.c.status == Status.QUEUED,
        # Copies of one UID take turns, so that the first to arrive is the one that stands.
        # `concat` keeps the planner off the index by status, which a backlog makes long.
        ~exists().where(
            _earlier.c.sop_instance_uid == images.c.sop_instance_uid,
            _earlier.c.id < images.c.id,
            exists().where(
                _earlier_job.c.image_id == _earlier.c.id, _earlier_job.c.status.concat("").in_(OPEN)
            ),
        ),
    )
    .order_by(jobs.c.priority, jobs.c.image_id)
    .limit(bindparam("count"))
)
_RUNNING = JOB_ROWS.where(jobs.c.status == Status.RUNNING)

Attempt = tuple[int, int]  # an image's id, and the attempt's number


class Dispatcher(Step):
    name = "dispatcher"

    def __init__(self, settings: Settings, database: Database, store: Store, workers: Workers) -> None:
        super().__init__()
        self._settings, self._database, self._store, self._workers = settings, database, store, workers
        self._running: dict[Attempt, Future[Finished]] = {}
        self._paused_until = 0.0
        self._resting: dict[int, float] = {}  # jobs that met an outage, and let the others pass until then

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def work(self) -> float:
        now = time.monotonic()
        self._resting = {image_id: until for image_id, until in self._resting.items() if until > now}
        done = {attempt: future for attempt, future in self._running.items() if future.done()}
        if done or self._free_slots() > 0:
            with self._database.write() as transaction:
                late = self._record(transaction, done)
                claimed = self._claim(transaction, self._free_slots(len(done)))
            for attempt in done:
                del self._running[attempt]
            for job, prospect in claimed:
                self._submit(job, prospect)
            for result in (
                each for future in late if not future.exception() for each in future.result().results
            ):
                self._store.delete(result.file_key)  # its patient may have been erased
        return 1 if self._resting or not self._workers.slots else IDLE_SECONDS

    def _free_slots(self, freed: int = 0) -> int:
        if self.stopping or time.monotonic() < self._paused_until:
            return 0
        return max(self._workers.slots - len(self._running) + freed, 0)

    def _claim(self, transaction: Transaction, count: int) -> list[tuple[Job, Prospect]]:
        waiting = load(transaction.connection, Job, NEXT_JOBS, {"count": count + len(self._resting)})
        claimed = []
        for job in [job for job in waiting if job.image_id not in self._resting][:count]:
            if job.size > MAX_ANALYZED_BYTES:
                settle(transaction, self._settings, job, _too_large(transaction, job))
                self.wake.set()
            else:
                move_job(transaction, job, Status.RUNNING, attempt=job.attempt + 1)
                claimed.append((job, prospect_of(transaction.connection, job)))
        return claimed

    def _submit(self, job: Job, prospect: Prospect) -> None:
        options = analysis_options(
            self._settings, method=job.method, sender=job.sender, destinations=prospect.destinations
        )
        options = replace(options, replaces=prospect.replaces)
        file = StoredFile(file_key=job.file_key, sha256=job.sha256, size=job.size)
        future = self._workers.submit(analyze_stored, self._store, file, options, build_of(options))
        self._running[job.image_id, job.attempt + 1] = future
        future.add_done_callback(lambda _: self.wake.set())

    def _record(
        self, transaction: Transaction, done: dict[Attempt, Future[Finished]]
    ) -> list[Future[Finished]]:
        """Only a job's current attempt counts. Returns the late answers, for cancelled or repeated ones."""
        late = dict(done)
        for job in load(transaction.connection, Job, _RUNNING):
            attempt = (job.image_id, job.attempt)
            if attempt not in self._running:
                move_job(transaction, job, Status.QUEUED, _INTERRUPTED)
            elif future := late.pop(attempt, None):
                self._record_attempt(transaction, job, future)
        return list(late.values())

    def _record_attempt(self, transaction: Transaction, job: Job, future: Future[Finished]) -> None:
        error = future.exception()
        if error is None:
            return settle(transaction, self._settings, job, future.result())
        if isinstance(error, OtherBuildError) and not self._settings.cluster:
            raise NodeError("The software or the models changed on disk while the node ran; start it again")
        if isinstance(error, OSError | ModelError | WorkersUnavailableError) or self.stopping:
            log.warning("Image %d waits: %s", job.image_id, error)
            self._paused_until = time.monotonic() + 1
            self._resting[job.image_id] = time.monotonic() + min(2 * job.attempt, _MAX_REST_SECONDS)
            reason = Reason(ReasonKind.OUTAGE, f"Waiting for the store or a worker: {error}")
            return move_job(transaction, job, Status.QUEUED, reason)
        # Another error's text may quote the header.
        cause = str(error) if isinstance(error, TaskCrashedError) else f"it raised {type(error).__name__}"
        log.warning("The analysis of image %d failed: %s", job.image_id, cause)
        if job.crashes + 1 < MAX_CRASHES:
            reason = Reason(ReasonKind.CRASHED, f"Tried again, as {cause}")
            return move_job(transaction, job, Status.QUEUED, reason, crashes=job.crashes + 1)
        text = f"Quarantined after {MAX_CRASHES} attempts at analysis; in the last, {cause}"
        finished = Finished.without_analysis(Status.FAILED, Reason(ReasonKind.QUARANTINED, text))
        return settle(transaction, self._settings, job, finished)


def _too_large(transaction: Transaction, job: Job) -> Finished:
    """Judges by the header on record, so that no worker has to load the file."""
    header = transaction.connection.scalar(select(headers.c.header).where(headers.c.image_id == job.image_id))
    with suppress(UnreadableError):
        if other_purpose := header and why_not_a_mammogram(read_header(BytesIO(header))):
            return Finished.without_analysis(Status.SKIPPED, Reason(ReasonKind.INELIGIBLE, other_purpose))
    text = f"The file is larger than {MAX_ANALYZED_BYTES >> 20} MB, the limit for analysis"
    return Finished.without_analysis(Status.FAILED, Reason(ReasonKind.TOO_LARGE, text))
