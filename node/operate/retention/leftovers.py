"""Deletes what interrupted or repeated work left behind, and never what may be an acknowledged image."""

import hashlib
import json
import logging
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Column, select

from node.flow.steps import Step
from node.operate.retention.chore import Chore
from node.operate.retention.clock import Calendar
from node.state.database.base import Database
from node.state.database.tables import facts, images, pending_deletions, results
from node.state.database.transaction import utc_now
from node.state.store.base import KEY, Store

log = logging.getLogger("mammonode")

_HOUR = 3600
_DAY = timedelta(days=1)
_SWEPT = "swept days"
_BATCH = 500


class IncomingSweeper(Step):
    """Removes half-written files. None of them was acknowledged, and if one were still in use its
    sender would get a refusal."""

    name = "sweeper of half-written files"

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        # Where only this node writes, whatever is there before it listens is dead.
        self._dead = set() if store.is_shared else set(store.incoming.glob("*.part"))

    def work(self) -> float:
        silent_since = time.time() - 2 * _HOUR  # twice the longest time-out that can be set
        for file in self._store.incoming.glob("*.part"):
            try:
                with suppress(FileNotFoundError):
                    if file in self._dead or file.stat().st_mtime < silent_since:
                        file.unlink()
            except OSError as error:
                log.warning("Cannot delete the half-written file %s: %s", file, error.strerror)
        return _HOUR / 6


class Sweeper(Chore):
    """Looks through each day's files for those that no row names, once no writer can still be at work."""

    name = "sweeper of leftovers"

    def __init__(self, database: Database, store: Store) -> None:
        super().__init__()
        self._database, self._store = database, store

    def pieces(self) -> Iterator[float]:
        with self._database.read() as connection:
            swept = json.loads(connection.scalar(select(facts.c.value).where(facts.c.name == _SWEPT)) or "[]")
            calendar = Calendar.read(connection)
        folders = {**self._store.listing("images"), **self._store.listing("results")}
        for day in sorted({day for folder in folders if (day := _day_of(folder))}):
            is_over = calendar.age_of(day) > 2 * _DAY
            if is_over and f"{day:%F}" not in swept and (yield from self._sweep(day)):
                swept.append(f"{day:%F}")
                with self._database.write("retention") as transaction:
                    transaction.put(facts, _SWEPT, value=json.dumps(swept))
            yield 0
        yield 6 * _HOUR

    def _sweep(self, day: datetime) -> Generator[float, None, bool]:
        """Returns whether nothing is left to look at again."""
        stray_images = self._unnamed(images.c.received_at, day)
        stray_results = self._unnamed(results.c.created_at, day)
        if any(written > utc_now() - _DAY for written in (stray_images | stray_results).values()):
            return False  # from a machine whose clock is behind; its row may be on the way
        hashes = {}
        for key in stray_images:
            hashes[key] = self._sha256(key)
            yield 0
        # A transfer that was refused and then repeated leaves a copy of an image that is on record.
        known = self._on_record(images.c.sha256, list(set(hashes.values())))
        unclaimed = [key for key, sha256 in hashes.items() if sha256 not in known]
        if unclaimed:
            log.warning(
                "%d images in %s are in no row of the database. They are kept: after a restore of an older "
                "database they are images that were acknowledged. Send them again, then delete them. "
                "The first is %s",
                len(unclaimed),
                self._store.locate(f"images/{day:%F}"),
                min(unclaimed),
            )
        # Beside such images, a result that no row names may be the only copy of their result.
        unwanted = [*(hashes.keys() - unclaimed), *([] if unclaimed else stray_results)]
        for start in range(0, len(unwanted), _BATCH):
            with self._database.write("retention") as transaction:
                transaction.audit("leftovers.deleted", file_keys=unwanted[start : start + _BATCH])
            if stuck := list(filter(self._store.refusal_to_delete, unwanted[start : start + _BATCH])):
                with self._database.write("retention") as transaction:
                    for key in stuck:  # the purger names them, and tries again
                        transaction.put(pending_deletions, key, is_refused=True)
            yield 0
        return not unclaimed

    def _sha256(self, key: str) -> str:
        """Of one that cannot be read, a value that is on no record, so that it is kept."""
        try:
            return hashlib.sha256(self._store.read_unchecked(key)).hexdigest()
        except OSError:
            self._store.require_present()
            return "unreadable"

    def _unnamed(self, stored_at: Column[Any], day: datetime) -> dict[str, datetime]:
        table = stored_at.table
        listed = self._store.listing(f"{table.name}/{day:%F}")
        files = {key: written for key, written in listed.items() if written and KEY.fullmatch(key)}
        with self._database.read() as connection:
            same_day = select(table.c.file_key).where(stored_at.between(day, day + _DAY * 1.1))
            for key in connection.scalars(same_day.execution_options(yield_per=10_000)):
                files.pop(key, None)
        named_on_another_day = self._on_record(table.c.file_key, list(files))
        return {key: written for key, written in files.items() if key not in named_on_another_day}

    def _on_record(self, column: Column[str], values: list[str]) -> set[str]:
        """Reads the whole table, and so is asked only about the few that are in doubt."""
        found: set[str] = set()
        with self._database.read() as connection:
            for start in range(0, len(values), 10_000):
                found.update(
                    connection.scalars(select(column).where(column.in_(values[start : start + 10_000])))
                )
        return found


def _day_of(folder: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(folder.partition("/")[2], "%Y-%m-%d").replace(tzinfo=UTC)
    return None
