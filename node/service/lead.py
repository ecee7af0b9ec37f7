"""Runs analysis, reports and delivery while this node has the lead, and stands by while another has."""

import logging
import os
import socket
from functools import partial

from node.flow.deliver.courier import Courier
from node.flow.dispatch.dispatcher import Dispatcher
from node.flow.report.reporter import Reporter
from node.flow.steps import Shutdown, Step, running
from node.operate.retention.clock import ClockWatch
from node.operate.retention.leftovers import Sweeper
from node.operate.retention.purger import Purger
from node.settings.model import Settings
from node.state.database.base import OUTAGES, Database, Leadership, outage_cause
from node.state.database.wakeups import Topic, Wakeups
from node.state.store.base import Store
from node.workers.base import Workers
from node.workers.options import analysis_options
from node.workers.pool import LocalWorkers
from node.workers.task import warm_up

log = logging.getLogger("mammonode")


def start_workers(settings: Settings) -> Workers:
    if settings.cluster:
        from node.workers.cluster import cluster_workers  # Dask is an extra

        return cluster_workers(settings)
    options = [analysis_options(settings, method=method) for method in settings.methods]
    return LocalWorkers(
        settings.analysis.workers, settings.analysis.deadline_seconds, partial(warm_up, options)
    )


def lead_or_stand_by(
    settings: Settings, database: Database, store: Store, workers: Workers, shutdown: Shutdown
) -> None:
    told = None
    while not shutdown.requested.is_set():
        try:
            with database.try_to_lead() as lead:
                if lead:
                    told = None
                    _lead(settings, database, store, workers, shutdown, lead)
                elif told != (told := "standby"):
                    log.info("Another node dispatches; this one stands by")
        except (*OUTAGES, OSError) as error:
            if told != (told := "outage"):
                log.warning("Dispatching waits for the database: %s", outage_cause(error))
        shutdown.requested.wait(0.5)


def _lead(
    settings: Settings,
    database: Database,
    store: Store,
    workers: Workers,
    shutdown: Shutdown,
    lead: Leadership,
) -> None:
    with database.write() as transaction:
        transaction.audit("dispatcher.active", host=socket.gethostname(), pid=os.getpid())
    log.info("This node dispatches")
    wakeups = Wakeups()
    dispatcher = Dispatcher(settings, database, store, workers)
    reporter = Reporter(settings, database, store, workers)
    wakeups.subscribe(Topic.JOBS, dispatcher.wake)
    wakeups.subscribe(Topic.REPORTS, reporter.wake)
    steps: list[Step] = [
        dispatcher,
        reporter,
        ClockWatch(settings, database),
        Purger(settings.retention, database, store),
        Sweeper(database, store),
    ]
    for destination in () if settings.silent else settings.destinations:
        steps.append(courier := Courier(settings, database, store, destination))
        wakeups.subscribe(Topic.RETRY_NOW, courier.hurry)
        wakeups.subscribe(Topic.RETRY_NOW, courier.wake)
        wakeups.subscribe(Topic.DELIVERIES, courier.wake)
    with running(steps, shutdown):
        try:
            while not shutdown.requested.is_set():
                wakeups.wake(lead.wait_for_topics(0.5))
        except OUTAGES:
            for step in steps:  # another node may lead by now
                step.abandon()
            raise
