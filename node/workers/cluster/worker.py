"""A worker machine: one Dask worker in front of the same process pool that a single node uses.

So a crash or a hang ends one task in one process and is known to be that image's own, while the loss of
the Dask worker is never an image's fault.
"""

import asyncio
import logging
import pickle
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from distributed import Worker
from distributed.utils import get_ip

from models.loader import ModelError
from node.records import AnalysisOptions
from node.settings.cluster import Cluster
from node.settings.model import Settings
from node.state.store.base import Store
from node.state.store.opening import open_store
from node.workers.base import Workers
from node.workers.cluster.link import (
    WithoutHttp,
    configure_dask,
    mutual_tls,
    qualifications,
    run_until_signalled,
    scheduler_address,
)
from node.workers.options import analysis_options
from node.workers.pool import LocalWorkers
from node.workers.task import build_of, warm_up
from pipeline.names import MethodName

log = logging.getLogger("mammonode")


class _Worker(WithoutHttp, Worker):
    settings: Settings
    store: Store
    pool: Workers

    def run_isolated(self, task: bytes) -> bytes:
        function, args, kwargs = pickle.loads(task)
        future = self.pool.submit(function, *map(self._as_seen_here, args), **kwargs)
        error = future.exception()
        return pickle.dumps((None if error else future.result(), error))

    def _as_seen_here(self, argument: Any) -> Any:
        """The same store and models may lie at other paths, or behind other keys, on this machine."""
        if isinstance(argument, AnalysisOptions):
            return replace(argument, models_dir=self.settings.analysis.models_dir)
        return self.store if isinstance(argument, Store) else argument


def run_worker(settings: Settings, cluster: Cluster) -> None:
    configure_dask()
    store, builds, analysis = open_store(settings), _builds(settings), settings.analysis
    warm = partial(warm_up, [analysis_options(settings, method=method) for method in settings.methods])
    with LocalWorkers(analysis.workers, analysis.deadline_seconds, warm) as pool:
        run_until_signalled(_serve(settings, cluster, store, pool, builds))


def _builds(settings: Settings) -> dict[str, str]:
    """Of every method that this machine can run: the dispatcher's rules are not known here."""
    builds = {}
    for method in MethodName:
        with suppress(*(() if method in settings.methods else (ModelError, ImportError))):
            builds[str(method)] = build_of(analysis_options(settings, method=method))
    return builds


async def _serve(
    settings: Settings, cluster: Cluster, store: Store, pool: Workers, builds: dict[str, str]
) -> None:
    told = None
    while True:
        try:
            offers = qualifications(await asyncio.to_thread(store.require_present), builds)
            with tempfile.TemporaryDirectory() as scratch:
                worker = _new_worker(cluster, pool.slots, offers, scratch)
                worker.settings, worker.store, worker.pool = settings, store, pool
                await _work_until_dropped(worker)
            told = None
        except OSError as error:
            if told != (told := str(error)):
                log.warning("The worker waits: %s", error)
        await asyncio.sleep(1)


def _new_worker(cluster: Cluster, slots: int, offers: list[str], scratch: str) -> _Worker:
    return _Worker(
        scheduler_address(cluster),
        host=cluster.worker_host or get_ip(cluster.scheduler_host, cluster.scheduler_port),  # sends nothing
        port=cluster.worker_port,
        protocol="tls",
        security=mutual_tls(cluster),
        nthreads=slots,
        resources=dict.fromkeys(offers, slots),
        memory_limit=0,  # nothing is ever spilled to disk
        local_directory=scratch,
        dashboard=False,
        death_timeout=20,
    )


async def _work_until_dropped(worker: _Worker) -> None:
    try:
        try:
            await worker
        except (RuntimeError, TimeoutError) as error:
            cause = error.__cause__ or error
            raise OSError(f"cannot join the scheduler at {worker.scheduler.address}: {cause}") from None
        log.info("The worker is ready on %s, with %d slots", worker.address, worker.state.nthreads)
        await worker.finished()
        log.warning("The worker lost the scheduler, and joins again")
    finally:
        await worker.close(executor_wait=False)
