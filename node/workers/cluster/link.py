"""What the dispatcher, the scheduler and the workers must agree on."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import dask.config
from distributed import Security, get_worker
from distributed.comm.addressing import unparse_host_port

from node.settings.cluster import Cluster

SILENCE_SECONDS = 10  # after which a worker or the scheduler counts as gone


def configure_dask() -> None:
    """Set over whatever Dask's own files and variables say."""
    dask.config.set(
        {
            "distributed.scheduler.worker-ttl": f"{SILENCE_SECONDS}s",
            "distributed.scheduler.no-workers-timeout": f"{SILENCE_SECONDS}s",
            "distributed.scheduler.allowed-failures": 0,  # the dispatcher numbers and records each attempt
            "distributed.scheduler.active-memory-manager.start": False,
            "distributed.scheduler.http.routes": [],
            "distributed.worker.http.routes": [],
            "distributed.worker.profile.enabled": False,
            "distributed.comm.timeouts.connect": "5s",
            "distributed.admin.tick.interval": "1s",
            "distributed.admin.system-monitor.interval": "5s",
        }
    )
    dask_log = logging.getLogger("distributed")
    dask_log.handlers.clear()
    dask_log.propagate = True
    dask_log.setLevel(logging.WARNING)


class WithoutHttp:
    """Dask has no setting for this: even without a dashboard it opens an HTTP port, with no TLS."""

    def start_http_server(self, *_args: Any, **_options: Any) -> None:
        pass


def scheduler_address(cluster: Cluster) -> str:
    return f"tls://{unparse_host_port(cluster.scheduler_host, cluster.scheduler_port)}"


def mutual_tls(cluster: Cluster) -> Security:
    files = {
        f"tls_{role}_{part}": str(file)
        for role in ("client", "scheduler", "worker")
        for part, file in (("cert", cluster.tls.certificate), ("key", cluster.tls.key))
    }
    return Security(require_encryption=True, tls_ca_file=str(cluster.tls.ca), **files)


def qualifications(store_identity: str, builds: dict[str, str]) -> list[str]:
    """A worker offers these as Dask resources, and every task asks for those of its dispatcher."""
    return [f"the store {store_identity}", *(f"{method} {build}" for method, build in builds.items())]


def run_sealed(task: bytes) -> bytes:
    """Task and answer cross Dask as bytes, so that it has no header to log or to unpack on the scheduler."""
    return get_worker().run_isolated(task)  # type: ignore[attr-defined,no-any-return]


def run_until_signalled(main: Coroutine[Any, Any, None]) -> None:
    async def run() -> None:
        task = asyncio.create_task(main)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
