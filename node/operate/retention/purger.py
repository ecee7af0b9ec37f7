"""Deletes the files of finished work, by age and for space. Rows, and so the audit trail, stay."""

import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, Table, delete, exists, select

from node.operate.retention.chore import Chore
from node.records import Commitment, DeliveryStatus
from node.settings.retention import Retention
from node.state.database.base import Database
from node.state.database.console_tables import decisions
from node.state.database.rows import (
    KeptFile,
    kept_file_rows,
    load,
)
from node.state.database.states import OPEN, OUTSTANDING
from node.state.database.tables import deliveries, images, jobs, pending_deletions, results, studies
from node.state.database.transaction import Transaction, utc_now
from node.state.store.base import Store

log = logging.getLogger("mammonode")

_BATCH = 200
_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 10, 300
_REST_PER_SEARCH = 100  # however many files are held back, searching takes a hundredth of the time


def _has_work_outstanding(study_id: ColumnElement[int]) -> ColumnElement[bool]:
    """`concat` keeps the planner off the indexes by status, which a backlog makes long."""
    image, result = images.alias(), results.alias()
    waits = deliveries.c.status.concat("").in_(OUTSTANDING) | (
        deliveries.c.commitment.concat("") == Commitment.AWAITED
    )
    return (
        exists().where(studies.c.id == study_id, studies.c.report_due_at.is_not(None))
        | exists().where(
            image.c.study_id == study_id, jobs.c.image_id == image.c.id, jobs.c.status.concat("").in_(OPEN)
        )
        | exists().where(result.c.study_id == study_id, deliveries.c.result_id == result.c.id, waits)
    )


_WAS_TAKEN = exists().where(
    deliveries.c.result_id == results.c.id, deliveries.c.status.concat("") == DeliveryStatus.DELIVERED
)
_WAS_REVIEWED = exists().where(decisions.c.image_id == images.c.id)


@dataclass(frozen=True)
class _Rule:
    """Of `table`, the files that `chosen` selects may go after `days`."""

    table: Table
    days: float
    for_space: bool = False  # and then no more than the disk lacks
    chosen: tuple[ColumnElement[bool], ...] = ()

    @property
    def stored_at(self) -> ColumnElement[Any]:
        return images.c.received_at if self.table is images else results.c.created_at

    def deletable(self, ids: Sequence[int]) -> Select[Any]:
        rows = self.table.c
        chosen = kept_file_rows(self.table).where(rows.id.in_(ids), *self.chosen)
        return chosen.where(~_has_work_outstanding(rows.study_id))


def purge(transaction: Transaction, file: KeptFile, reason: str) -> None:
    """Puts on record that a file is gone. From here on no action asks for it."""
    transaction.update(file.table, file.id, purged_at=transaction.now)
    transaction.audit(
        "image.purged" if file.is_image else "result.purged",
        study_id=file.study_id,
        image_id=file.image_id,
        reason=reason,
        sop_instance_uid=file.sop_instance_uid,
        file_key=file.file_key,
        sha256=file.sha256,
    )


class Purger(Chore):
    name = "retention"

    def __init__(self, policy: Retention, database: Database, store: Store) -> None:
        super().__init__()
        self._policy, self._database, self._store = policy, database, store
        self._searched_seconds = self._ages_due_at = 0.0
        self._was_short = False

    def pieces(self) -> Iterator[float]:
        self._delete_pending()
        if self._policy.enabled and time.monotonic() >= self._ages_due_at:
            self._searched_seconds = 0
            yield from self._by_age()
            self._ages_due_at = time.monotonic() + _REST_PER_SEARCH * self._searched_seconds
        self._searched_seconds = 0
        if self._policy.enabled:
            yield from self._for_space()
        yield min(max(_REST_PER_SEARCH * self._searched_seconds, _PAUSE_SECONDS), _MAX_PAUSE_SECONDS)

    def _by_age(self) -> Iterator[float]:
        policy = self._policy
        unreviewed = (~_WAS_REVIEWED,) if policy.keep_reviewed else ()
        yield from self._apply(_Rule(images, policy.image_days, chosen=unreviewed))
        yield from self._apply(_Rule(results, policy.result_days, chosen=(_WAS_TAKEN,)))
        if policy.unsent_result_days:
            yield from self._apply(_Rule(results, policy.unsent_result_days, chosen=(~_WAS_TAKEN,)))

    def _for_space(self) -> Iterator[float]:
        yield from self._apply(_Rule(images, self._policy.min_days, for_space=True))
        yield from self._apply(_Rule(results, self._policy.min_days, for_space=True, chosen=(_WAS_TAKEN,)))
        self._warn_if_still_short()

    def _apply(self, rule: _Rule) -> Iterator[float]:
        """Oldest first. Writers wait only while a batch that can go is checked again and marked."""
        rows, after = rule.table.c, 0
        stored = select(rows.id, rule.stored_at).where(rows.purged_at.is_(None)).order_by(rows.id)
        while (wanted := self._shortfall() if rule.for_space else float("inf")) > 0:
            started, limit = time.monotonic(), utc_now() - timedelta(days=rule.days)
            with self._database.read() as connection:
                batch = connection.execute(stored.where(rows.id > after).limit(_BATCH)).all()
                old = [id for id, stored_at in batch if stored_at < limit]
                free = [row.id for row in connection.execute(rule.deletable(old))] if old else []
            self._searched_seconds += time.monotonic() - started
            if not old:
                return
            after = batch[-1].id
            if free:
                self._purge(rule, free, wanted)
            yield 0.05 if free else 0

    def _purge(self, rule: _Rule, ids: list[int], wanted_bytes: float) -> None:
        with self._database.write("retention") as transaction:
            for file in load(transaction.connection, KeptFile, rule.deletable(ids)):
                if wanted_bytes > 0:
                    purge(transaction, file, "space" if rule.for_space else "age")
                    transaction.insert(pending_deletions, file_key=file.file_key)
                    wanted_bytes -= file.size
        self._delete_pending()

    def _delete_pending(self) -> None:
        """A file goes only after the commit, and a crash between the two leaves none behind."""
        with self._database.read() as connection:
            keys = connection.scalars(select(pending_deletions.c.file_key)).all()
        for key in keys:
            self._store.delete(key)
        if keys:
            with self._database.write("retention") as transaction:
                transaction.execute(delete(pending_deletions).where(pending_deletions.c.file_key.in_(keys)))

    def _shortfall(self) -> float:
        if self._store.disk is None:
            return 0
        disk, given = shutil.disk_usage(self._store.disk), self._policy.min_free_gb
        wanted = min(disk.total / 10, 20e9) if given is None else given * 1e9
        # Always above the level at which receiving stops, or a full disk would stop it for good.
        return max(wanted, min(disk.total / 16, 1.5e9)) - disk.free

    def _warn_if_still_short(self) -> None:
        is_short = self._shortfall() > 0
        if is_short and not self._was_short:
            log.warning(
                "The disk is short of space, and retention may delete nothing more: what is left is newer "
                "than retention.min_days, has work outstanding, or is a result that no destination has taken"
            )
        self._was_short = is_short
