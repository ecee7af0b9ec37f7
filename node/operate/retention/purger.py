"""Deletes the files of finished work, by age and for space. Rows, and so the audit trail, stay."""

import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Select, delete, func, select

from node.operate.retention.chore import Chore
from node.operate.retention.clock import Calendar
from node.operate.retention.names import remove_some_names
from node.operate.retention.rules import Rule, rules_by_age, rules_for_space
from node.records import Commitment, DeliveryStatus
from node.settings.retention import Retention
from node.state.database.base import Database
from node.state.database.rows import DELIVERY_ROWS, Delivery, KeptFile, kept_file_rows, load
from node.state.database.states import OUTSTANDING, move_delivery
from node.state.database.tables import deliveries, images, pending_deletions, pending_name_checks, results
from node.state.database.transaction import Transaction, utc_now
from node.state.store.base import Store

log = logging.getLogger("mammonode")

_BATCH = 200
_PAUSE_SECONDS, _MAX_PAUSE_SECONDS = 10, 300
_REST_PER_SEARCH = 100  # however many files are held back, searching takes a hundredth of the time


def purge(transaction: Transaction, file: KeptFile, reason: str) -> None:
    """Puts on record that a file is gone. From here on no action asks for it."""
    transaction.update(file.table, file.id, purged_at=transaction.now)
    transaction.execute(delete(pending_name_checks).where(pending_name_checks.c.study_id == file.study_id))
    transaction.insert(pending_name_checks, study_id=file.study_id)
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
        self._stuck: set[str] = set()  # on record as deleted, but the store refused
        self._stuck_bytes, self._stuck_due_at = 0, 0.0

    def pieces(self) -> Iterator[float]:
        self._delete_pending()
        if time.monotonic() >= self._ages_due_at:
            self._searched_seconds = 0
            for rule in rules_by_age(self._policy):
                yield from self._apply(rule, for_space=False)
            self._ages_due_at = time.monotonic() + _REST_PER_SEARCH * self._searched_seconds
        self._searched_seconds = 0
        for rule in rules_for_space(self._policy):
            yield from self._apply(rule, for_space=True)
        self._warn_if_still_short()
        until = time.monotonic() + _PAUSE_SECONDS  # however many names are due, space comes first
        while time.monotonic() < until and remove_some_names(self._database):
            yield 0.05
        yield min(max(_REST_PER_SEARCH * self._searched_seconds, _PAUSE_SECONDS), _MAX_PAUSE_SECONDS)

    def _apply(self, rule: Rule, *, for_space: bool) -> Iterator[float]:
        """Oldest first. Writers wait only while a batch that can go is checked again and marked."""
        rows, after = rule.table.c, 0
        stored = (
            select(rows.id, rule.stored_at).where(rows.purged_at.is_(None)).order_by(rows.id).limit(_BATCH)
        )
        # What is stuck counts as freed, or a store with the wrong owner would have every file given up in its place.
        while (wanted := self._shortfall() - self._stuck_bytes if for_space else float("inf")) > 0:
            started = time.monotonic()
            with self._database.read() as connection:
                calendar, age = Calendar.read(connection), timedelta(days=rule.days)
                limit = calendar.now - age
                batch = connection.execute(
                    stored.where(rows.id > after, rows.id <= _last_before(connection, rule, limit))
                ).all()
                age_of = (lambda moment: utc_now() - moment) if for_space else calendar.age_of
                old = [id for id, stored_at in batch if not timedelta() <= age_of(stored_at) < age]
                free = [row.id for row in connection.execute(_deletable(rule, old))] if old else []
            self._searched_seconds += time.monotonic() - started
            if not batch:
                return
            after = batch[-1].id
            if free:
                self._purge(rule, free, wanted, "space" if for_space else "age")
            yield 0.05 if free else 0

    def _purge(self, rule: Rule, ids: list[int], wanted_bytes: float, reason: str) -> None:
        with self._database.write("retention") as transaction:
            for file in load(transaction.connection, KeptFile, _deletable(rule, ids)):
                if wanted_bytes > 0:
                    if not file.is_image:
                        _stop_waiting_for(transaction, file)
                    purge(transaction, file, reason)
                    transaction.insert(pending_deletions, file_key=file.file_key)
                    wanted_bytes -= file.size
        self._delete_pending()

    def _delete_pending(self) -> None:
        """A file goes only after the commit, and a crash between the two leaves none behind."""
        with self._database.read() as connection:
            pending = set(connection.scalars(select(pending_deletions.c.file_key)))
        if is_retry := time.monotonic() >= self._stuck_due_at:
            self._stuck_due_at = time.monotonic() + _MAX_PAUSE_SECONDS
        tried = pending if is_retry else pending - self._stuck
        refusals = {key: error for key in tried if (error := self._store.refusal_to_delete(key))}
        gone = list(tried - refusals.keys())
        for start in range(0, len(gone), _BATCH):
            done = pending_deletions.c.file_key.in_(gone[start : start + _BATCH])
            with self._database.write("retention") as transaction:
                transaction.execute(delete(pending_deletions).where(done))
        if new := sorted(refusals.keys() - self._stuck):
            with self._database.write("retention") as transaction:
                for key in new:
                    transaction.update(pending_deletions, key, is_refused=True)
            log.warning(
                "Retention cannot delete %d of its files, and will try again. The first is %s: %s",
                len(new),
                self._store.locate(new[0]),
                refusals[new[0]],
            )
        if (stuck := pending.difference(gone)) != self._stuck:
            with self._database.read() as connection:
                self._stuck, self._stuck_bytes = stuck, _pending_bytes(connection)

    def _shortfall(self) -> float:
        if self._store.disk is None:
            return 0
        disk, given = shutil.disk_usage(self._store.disk), self._policy.min_free_gb
        wanted = min(disk.total / 10, 20e9) if given is None else given * 1e9
        # Always above the level at which receiving stops, or a full disk would stop it for good.
        return max(wanted, min(disk.total / 16, 1.5e9)) - disk.free

    def _warn_if_still_short(self) -> None:
        is_short = self._policy.enabled and self._shortfall() > 0
        if is_short and not self._was_short:
            log.warning(
                "The disk is short of space, and retention may delete nothing more: what is left is newer "
                "than retention.min_days, is still at work, was reviewed, or is a result that waits or was never sent"
            )
        self._was_short = is_short


def _pending_bytes(connection: Connection) -> int:
    keys = select(pending_deletions.c.file_key)
    sums = (select(func.sum(table.c.size)).where(table.c.file_key.in_(keys)) for table in (images, results))
    return sum(int(connection.scalar(each) or 0) for each in sums)


def _last_before(connection: Connection, rule: Rule, limit: datetime) -> int:
    """The number of the newest file from before `limit`.

    Numbers keep the true order where a wrong clock did not: an earlier file that is dated in the future is
    old too, and a later one that is dated long ago is not.
    """
    number, stored_at = rule.table.c.id, rule.stored_at
    before = select(number).where(stored_at <= limit).order_by(stored_at.desc(), number.desc())
    since = select(number).where(stored_at > limit, stored_at <= utc_now()).order_by(stored_at, number)
    last_old, first_young = (connection.scalar(each.limit(1)) for each in (before, since))
    return int(min(last_old, first_young - 1) if last_old and first_young else last_old or 0)


def _deletable(rule: Rule, ids: Sequence[int]) -> Select[Any]:
    return kept_file_rows(rule.table).where(rule.table.c.id.in_(ids), *rule.allows)


def _stop_waiting_for(transaction: Transaction, result: KeptFile) -> None:
    for delivery in load(
        transaction.connection, Delivery, DELIVERY_ROWS.where(deliveries.c.result_id == result.id)
    ):
        if delivery.status in OUTSTANDING:
            move_delivery(transaction, delivery, DeliveryStatus.CANCELLED, "Deleted, as the disk was full")
        elif delivery.commitment == Commitment.AWAITED:
            transaction.update(deliveries, delivery.id, commitment=None)
