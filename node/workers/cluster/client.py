"""The dispatcher's side: `Workers` whose tasks run wherever the scheduler has a fit worker."""

import asyncio
import logging
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from uuid import uuid4

from distributed import Client

from node.settings.cluster import Cluster
from node.settings.model import Settings
from node.state.store.opening import open_store
from node.workers.base import Workers, WorkersUnavailableError
from node.workers.cluster.link import (
    SILENCE_SECONDS,
    configure_dask,
    mutual_tls,
    qualifications,
    run_sealed,
    scheduler_address,
)
from node.workers.options import analysis_options
from node.workers.task import build_of

log = logging.getLogger("mammonode")


class ClusterWorkers(Workers):
    """Connects in the background, and again whenever the scheduler is lost. Meanwhile it has no slots."""

    def __init__(self, settings: Settings, cluster: Cluster) -> None:
        configure_dask()
        self._cluster, self._store = cluster, open_store(settings)
        self._builds = {
            str(each): build_of(analysis_options(settings, method=each)) for each in settings.methods
        }
        # A worker ends a task at its own deadline; this is for an answer that never comes.
        self._patience = 3 * settings.analysis.deadline_seconds + 60
        self._client: Client | None = None
        self._needs: list[str] = []
        self._slots = 0
        self._told: set[str] = set()
        self._waiting: set[asyncio.Task[bytes]] = set()
        self._loop = asyncio.new_event_loop()
        self._connecting = self._loop.create_task(self._stay_connected())
        self._thread = threading.Thread(target=self._run_loop, name="cluster", daemon=True)
        self._thread.start()

    @property
    def slots(self) -> int:
        return self._slots

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(self._run(pickle.dumps((function, args, kwargs))), self._loop)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._loop.call_soon_threadsafe(self._connecting.cancel)
        self._thread.join(SILENCE_SECONDS if wait else 0)

    def _run_loop(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._connecting)

    async def _run(self, task: bytes) -> Any:
        self._waiting.add(waiting := asyncio.create_task(self._ask(task)))
        try:
            answer = await asyncio.wait_for(waiting, self._patience)
        except (Exception, asyncio.CancelledError) as error:  # the task's own errors come inside the answer
            self._slots = 0  # until they are counted again
            raise WorkersUnavailableError(
                f"the worker or the scheduler was lost ({type(error).__name__})"
            ) from None
        finally:
            self._waiting.discard(waiting)
        result, failure = pickle.loads(answer)
        if failure:
            raise failure
        return result

    async def _ask(self, task: bytes) -> bytes:
        if self._client is None:
            raise ConnectionError
        needs = dict.fromkeys(self._needs, 1)
        future = self._client.submit(run_sealed, task, key=f"task-{uuid4().hex}", resources=needs)
        try:
            return bytes(await future)
        finally:
            future.release()

    async def _stay_connected(self) -> None:
        address = scheduler_address(self._cluster)
        while True:
            try:
                identity = await asyncio.to_thread(self._store.require_present)
                self._needs = qualifications(identity, self._builds)
                await self._watch(
                    Client(
                        address, asynchronous=True, security=mutual_tls(self._cluster), set_as_default=False
                    )
                )
            except Exception as error:  # Dask fails in many ways when its scheduler goes
                self._tell(
                    {f"Analysis waits for the scheduler at {address}: {str(error) or type(error).__name__}"}
                )
            await asyncio.sleep(1)

    async def _watch(self, client: Client) -> None:
        try:
            self._client = await asyncio.wait_for(client, SILENCE_SECONDS)
            while client.status == "running":
                state = await asyncio.wait_for(client.scheduler.identity(n_workers=-1), SILENCE_SECONDS)
                self._count_slots(state["workers"])
                await asyncio.sleep(0.5)
        finally:
            self._client, self._slots = None, 0
            for waiting in self._waiting:
                waiting.cancel()
            with suppress(Exception):
                await asyncio.wait_for(client.close(), 2)

    def _count_slots(self, workers: dict[str, Any]) -> None:
        slots, notes = 0, set()
        for address, worker in workers.items():
            if lacks := [need for need in self._needs if need not in worker["resources"]]:
                notes.add(f"The worker at {address} takes no job, as it does not have {' or '.join(lacks)}")
            elif worker["status"] == "running":
                slots += worker["nthreads"]
        if slots and slots != self._slots:
            log.info("The cluster has %d slots", slots)
        self._slots = slots
        self._tell(notes if slots else notes | {"Analysis waits, as the cluster has no fit worker"})

    def _tell(self, notes: set[str]) -> None:
        for note in sorted(notes - self._told):
            log.warning("%s", note)
        self._told = notes
