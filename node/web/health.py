"""Tries what receiving needs, for all who ask within a moment at once."""

import time

import anyio

from node.flow.receive.readiness import receiving_faults
from node.state.database.base import Database
from node.state.store.base import Store

FRESH_SECONDS = 1  # anybody may ask, so asking must not be a way to keep the disk busy
PATIENCE_SECONDS = 25  # a little more than a receiver waits for its turn at SQLite


class HealthCheck:
    def __init__(self, database: Database, store: Store) -> None:
        self._database, self._store = database, store
        self._turn = anyio.Lock()
        self._thread = anyio.CapacityLimiter(1)  # its own, so that busy pages cannot starve it
        self._is_trying = False
        self._faults: list[str] = []
        self._stale_at = 0.0

    async def faults(self) -> list[str]:
        with anyio.move_on_after(PATIENCE_SECONDS):
            async with self._turn:
                if not self._is_trying and time.monotonic() >= self._stale_at:
                    await anyio.to_thread.run_sync(self._try, abandon_on_cancel=True, limiter=self._thread)
                if not self._is_trying:
                    return self._faults
        return ["The database or the store does not answer"]

    def _try(self) -> None:
        self._is_trying = True
        try:
            self._faults = receiving_faults(self._database, self._store)
            self._stale_at = time.monotonic() + FRESH_SECONDS
        finally:
            self._is_trying = False
