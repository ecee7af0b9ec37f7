"""Who may connect, and a record of those who may not."""

import logging
import threading
import time
from collections import Counter
from ipaddress import ip_address

from node.flow.steps import IDLE_SECONDS, Step
from node.settings.model import Settings
from node.settings.peers import Sender
from node.state.database.base import Database

log = logging.getLogger("mammonode")

_KINDS_PER_WINDOW = 20
_WINDOW_SECONDS = 600

Refusal = tuple[str, str, str]  # address, AE title, reason
_OTHERS: Refusal = ("various", "", "further refusals, not listed one by one")


def senders_at(settings: Settings, address: str) -> list[Sender]:
    peer = ip_address(address)
    peer = getattr(peer, "ipv4_mapped", None) or peer
    return [sender for sender in settings.senders if any(peer in network for network in sender.address)]


class RefusalLog(Step):
    """Audits each kind of refusal at once, and its repeats as one count per window: a flood fills no disk."""

    name = "refusal log"

    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database
        self._lock = threading.Lock()
        self._unwritten: Counter[Refusal] = Counter()
        self._written: set[Refusal] = set()
        self._window_ends = time.monotonic() + _WINDOW_SECONDS

    def note(self, address: str, ae_title: str, reason: str) -> None:
        with self._lock:
            refusal = (address, ae_title, reason)
            known = self._written | self._unwritten.keys()
            self._unwritten[refusal if refusal in known or len(known) < _KINDS_PER_WINDOW else _OTHERS] += 1
        self.wake.set()

    @property
    def busy(self) -> bool:
        return bool(self._unwritten)

    def work(self) -> float:
        with self._lock:
            if self.stopping or time.monotonic() > self._window_ends:
                self._written, self._window_ends = set(), time.monotonic() + _WINDOW_SECONDS
            due = Counter(
                {kind: count for kind, count in self._unwritten.items() if kind not in self._written}
            )
        if due:
            with self._database.write() as transaction:
                for (address, ae_title, reason), count in due.items():
                    transaction.audit(
                        "peer.refused", address=address, ae_title=ae_title, reason=reason, count=count
                    )
            for (address, ae_title, reason), count in due.items():
                log.warning("Refused %r at %s, %d times: %s", ae_title, address, count, reason)
            with self._lock:
                self._unwritten -= due
                self._written |= due.keys()
        return IDLE_SECONDS
