"""Starts the parts of a node in order, and stops them in reverse."""

import json
import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from sqlalchemy import select

from node import VERSION
from node.dicom.network.listener import listening
from node.flow.deliver.commitment import record_commitment
from node.flow.receive.access import RefusalLog
from node.flow.receive.intake import Intake
from node.flow.receive.session import Reception
from node.flow.receive.transfers import TransferWatch
from node.flow.steps import Shutdown, running
from node.operate.retention.leftovers import IncomingSweeper
from node.service.lead import lead_or_stand_by, start_workers
from node.service.preflight import preflight
from node.settings.model import NodeRole, Settings
from node.state.database.base import OUTAGES, Database
from node.state.database.opening import SQLITE_FILE, open_database
from node.state.database.tables import facts
from node.state.lock import lock_data_folder
from node.state.store.base import Store
from node.state.store.opening import open_store, pair_store, require_unused
from node.web.process import serving_console

log = logging.getLogger("mammonode")


@contextmanager
def run_node(settings: Settings, shutdown: Shutdown) -> Iterator[Database]:
    """The node runs while the block does."""
    builds = preflight(settings)
    with ExitStack() as parts:
        parts.enter_context(lock_data_folder(settings.data_dir))
        workers = (
            parts.enter_context(start_workers(settings)) if NodeRole.DISPATCH in settings.roles else None
        )
        store = open_store(settings)
        if not settings.database and not (settings.data_dir / SQLITE_FILE).exists():
            require_unused(store)
        database = open_database(settings, migrate=True)
        parts.callback(database.engine.dispose)
        pair_store(store, database)
        _audit_start(settings, database, builds)
        parts.callback(_audit_stop, database)
        parts.enter_context(running([IncomingSweeper(store)], shutdown))
        if workers:
            dispatching = partial(lead_or_stand_by, settings, database, store, workers, shutdown)
            parts.callback(shutdown.thread("dispatching", dispatching).join)
            parts.callback(shutdown.requested.set)
        if settings.web.enabled:
            parts.enter_context(serving_console(settings, database, shutdown))
        if NodeRole.RECEIVE in settings.roles:
            parts.enter_context(_receiving(settings, database, store, shutdown))
        if settings.silent or not settings.destinations:
            why = "Silent mode is on" if settings.silent else "No destination is set"
            log.info("%s, so nothing is sent; results are kept in %s", why, store.locate("results"))
        log.info("The node is ready")
        yield database


@contextmanager
def _receiving(settings: Settings, database: Database, store: Store, shutdown: Shutdown) -> Iterator[None]:
    reception = Reception(
        settings=settings,
        intake=Intake(settings, database, store),
        transfers=TransferWatch(database),
        refusals=RefusalLog(database),
        on_commitment=partial(record_commitment, settings, database),
    )
    with (
        running([reception.transfers, reception.refusals], shutdown),
        listening(settings.dicom, reception, shutdown.thread),
    ):
        log.info(
            "Listening as %s on %s:%d", settings.dicom.ae_title, settings.dicom.host, settings.dicom.port
        )
        yield


def _audit_start(settings: Settings, database: Database, builds: dict[str, str]) -> None:
    host = socket.gethostname()
    name = f"settings of {host}:{settings.data_dir}"
    current: dict[str, Any] = settings.model_dump(mode="json")  # masks secrets
    with database.write() as transaction:
        transaction.audit("node.started", host=host, version=VERSION, builds=builds)
        former = json.loads(
            transaction.connection.scalar(select(facts.c.value).where(facts.c.name == name)) or "{}"
        )
        changes = {
            key: {"from": former.get(key), "to": now}
            for key, now in current.items()
            if former.get(key) != now
        }
        if changes:
            transaction.audit("settings.changed", host=host, changes=changes)
            transaction.put(facts, name, value=json.dumps(current))


def _audit_stop(database: Database) -> None:
    with suppress(*OUTAGES), database.write() as transaction:
        transaction.audit("node.stopped", host=socket.gethostname())
