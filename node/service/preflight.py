"""Tries what the settings name, so that a fault shows at the start and not at the first image."""

import os
import socket
from contextlib import ExitStack
from typing import Any

from sqlalchemy.exc import DatabaseError

from node.dicom.network.tls import tls_context
from node.flow.receive.spool import has_room
from node.settings.base import read_secret
from node.settings.model import NodeRole, Settings
from node.state.database.base import outage_cause
from node.state.database.opening import SQLITE_FILE, connect
from node.state.lock import is_running
from node.state.store.opening import store_faults
from node.web.process import web_context
from node.workers.cluster import check_cluster
from node.workers.options import analysis_options
from node.workers.task import build_of


def preflight(settings: Settings) -> dict[str, str]:
    """Raises on a missing secret, certificate or model. Returns each method's build."""
    for destination in settings.destinations:
        read_secret(destination.token_env, destination.token_file)
        if destination.tls:
            tls_context(destination.tls, server=False)
    if settings.dicom.tls:
        tls_context(settings.dicom.tls, server=True)
    web_context(settings.web)
    if settings.cluster:
        check_cluster(settings)
    return {
        method: build_of(analysis_options(settings, method=method)) for method in sorted(settings.methods)
    }


def check_storage(settings: Settings) -> list[str]:
    """Returns the faults, and creates nothing."""
    faults = []
    nearest = next(
        each for each in (settings.data_dir, *settings.data_dir.parents) if os.access(each, os.F_OK)
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        faults.append(f"data_dir: {nearest} is not a folder that this user can write to")
    elif not has_room(nearest):
        faults.append(f"data_dir: the disk of {nearest} is nearly full")
    if settings.database:
        try:
            with connect(settings).engine.connect() as connection:
                if connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on":
                    faults.append("database: it is read-only")
        except DatabaseError as error:
            faults.append(f"database: {outage_cause(error)}")
    elif (file := settings.data_dir / SQLITE_FILE).exists() and not os.access(file, os.W_OK):
        faults.append(f"data_dir: this user cannot write to {file}")
    return faults + store_faults(settings)


def check_ports(settings: Settings) -> list[str]:
    """Returns the faults. A running node holds its own ports, which is none."""
    if is_running(settings.data_dir):
        return []
    wanted: dict[str, Any] = {"dicom": settings.dicom} if NodeRole.RECEIVE in settings.roles else {}
    faults = []
    with ExitStack() as held:
        for name, section in {**wanted, **({"web": settings.web} if settings.web.enabled else {})}.items():
            host, port = section.host.strip("[]"), section.port
            try:
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                held.enter_context(socket.create_server((host, port), family=family))
            except OSError as error:
                faults.append(f"{name}: cannot listen on {host}:{port}: {error.strerror}")
    return faults
