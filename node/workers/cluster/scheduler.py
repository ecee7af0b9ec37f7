"""The scheduler. It holds nothing that the database does not, so it can be restarted at any time."""

import logging
import tempfile

import dask.config
from distributed import Scheduler

from node.settings.base import SettingsError
from node.settings.cluster import Cluster
from node.workers.cluster.link import (
    WithoutHttp,
    configure_dask,
    mutual_tls,
    run_until_signalled,
    scheduler_address,
)

log = logging.getLogger("mammonode")


class _Scheduler(WithoutHttp, Scheduler):
    pass


def run_scheduler(cluster: Cluster) -> None:
    configure_dask()
    with tempfile.TemporaryDirectory() as scratch, dask.config.set(temporary_directory=scratch):
        run_until_signalled(_serve(cluster))


async def _serve(cluster: Cluster) -> None:
    address = scheduler_address(cluster)
    try:
        scheduler = await _Scheduler(host=address, security=mutual_tls(cluster), dashboard=False)
    except RuntimeError as error:
        raise SettingsError(f"cluster: cannot listen on {address}: {error.__cause__ or error}") from None
    log.info("The scheduler is ready on %s", address)
    try:
        await scheduler.finished()
    finally:
        await scheduler.close()
