"""`mammonode scheduler` and `mammonode worker`"""

from typing import TYPE_CHECKING

from node.cli.shared import Config

if TYPE_CHECKING:
    from pathlib import Path

    from node.settings.cluster import Cluster
    from node.settings.model import Settings


def scheduler(config: Config = None) -> None:
    """Hand analysis from the dispatcher to the workers. Needs [cluster] in the settings."""
    _, cluster = _prepare(config)
    from node.workers.cluster.scheduler import run_scheduler

    run_scheduler(cluster)


def worker(config: Config = None) -> None:
    """Analyze images for a scheduler, `analysis.workers` at a time. Needs [cluster] in the settings."""
    settings, cluster = _prepare(config)
    from node.workers.cluster.worker import run_worker

    run_worker(settings, cluster)


def _prepare(config: "Path | None") -> "tuple[Settings, Cluster]":
    from node.settings.file import load_settings
    from node.terminal.logs import start_logging
    from node.workers.cluster import check_cluster

    settings = load_settings(config)
    start_logging()
    return settings, check_cluster(settings)
