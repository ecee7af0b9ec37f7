"""What every request shares."""

import secrets
import time
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Path, Request

from node.audit.access_log import record_view
from node.audit.queries import NUMBER_LIMIT
from node.flow.receive.access import RefusalLog
from node.flow.receive.transfers import TransferWatch
from node.operate.retention.forecast import Forecast
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.store.base import Store
from node.web.accounts.handouts import Handouts
from node.web.accounts.roles import Caller
from node.web.accounts.throttle import Throttle
from node.web.certificates import certificate_expiries
from node.web.health import HealthCheck
from node.web.recent import Recent

if TYPE_CHECKING:
    from node.web.arrivals import Arrival
    from node.web.viewer.pixels import Pictures

_RECEIVING_THREADS = 32
ONE_VIEW_SECONDS = 300


class Site:
    def __init__(self, settings: Settings, database: Database, store: Store) -> None:
        self.settings, self.database, self.store = settings, database, store
        self.transfers, self.refusals = TransferWatch(database), RefusalLog(database)
        self.throttle, self.health = Throttle(), HealthCheck(database, store)
        self.handouts = Handouts()
        self.certificates = certificate_expiries(settings)  # now: a file renewed later is not the one in use
        # Slow work has threads of its own, so that it cannot use up those that answer pages.
        self.receiving, self.drawing = CapacityLimiter(_RECEIVING_THREADS), CapacityLimiter(1)
        self.checking = CapacityLimiter(1)
        self._searches, self._views = Recent[str](5000), Recent[float](5000)
        self._news = Recent[float](5000)
        self.uploads: Recent[list[Arrival]] = Recent(50)  # what became of the files, by user and key
        self.forecast = Forecast(settings.retention, database, store)

    @cached_property
    def pictures(self) -> "Pictures":
        from node.web.viewer.pixels import Pictures  # 100 MB of libraries, which wait for the first reader

        return Pictures(self.store)

    def hide_search(self, actor: str, text: str) -> str:
        """A key to stand in the address, which browsers and proxies keep, for text that may name a patient."""
        self._searches.put((actor, key := secrets.token_hex(6)), text)
        return key

    def hidden_search(self, caller: Caller, key: str) -> str | None:
        return self._searches.get((caller.actor, key))

    def is_news(self, *what: object) -> bool:
        """False for a repeat within a few minutes, so that a program in a loop does not fill the log."""
        if is_news := time.monotonic() >= (self._news.get(what) or 0):
            self._news.put(what, time.monotonic() + ONE_VIEW_SECONDS)
        return is_news

    def note_view(self, caller: Caller, study_id: int) -> None:
        """A page, its pictures and its refreshes are one view."""
        key, now = (caller.actor, study_id), time.monotonic()
        if now >= (self._views.get(key) or 0):
            record_view(self.database, caller.actor, study_id)
            self._views.put(key, now + ONE_VIEW_SECONDS)


async def _site(request: Request) -> Site:
    return request.app.state.site  # type: ignore[no-any-return]


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


CurrentSite = Annotated[Site, Depends(_site)]
Number = Annotated[int, Path(ge=1, lt=NUMBER_LIMIT)]
