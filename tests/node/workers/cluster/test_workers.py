"""The Executor on Dask, against a real scheduler and real workers."""

import json
import os
import shutil
import signal
import socket
import ssl
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest
from pydantic import ValidationError

from models.loader import SHIPPED
from node.dicom.network.tls import tls_context
from node.settings.base import SettingsError, Tls
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.store.opening import open_store, pair_store
from node.workers.base import TaskCrashedError, WorkersUnavailableError
from node.workers.cluster import check_cluster, cluster_workers
from node.workers.options import analysis_options
from node.workers.task import build_of
from pipeline.names import DEFAULT_METHOD
from tests.support.certificates import Authority
from tests.support.cluster import Member, cluster_section
from tests.support.needs import wait_for

pytestmark = pytest.mark.slow

# Runs the command line, and stops it before it aims any socket or look-up past loopback.
GUARDED = """
import os, sys
def guard(event, args):
    address = {"socket.connect": 1, "socket.bind": 1, "socket.sendto": 1, "socket.getaddrinfo": 0}.get(event)
    host = "127.0.0.1" if address is None else args[address]
    if (host[0] if isinstance(host, tuple) else host) not in ("127.0.0.1", "::1"):
        print("left loopback:", event, host, flush=True)
        os._exit(9)
sys.addaudithook(guard)
from node.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    shared = {"store": str(folder / "store"), "cluster": cluster_section(folder / "ca")}
    settings = Settings(data_dir=folder / "data", **shared)
    pair_store(open_store(settings), open_database(settings, migrate=True))
    # The worker has the same models at a path of its own.
    analysis = {"deadline_seconds": 3, "models_dir": str(shutil.copytree(SHIPPED, folder / "models"))}
    guarded = {"command": [sys.executable, "-c", GUARDED], **shared}
    with (
        Member("scheduler", folder / "scheduler", **guarded) as scheduler,
        Member("worker", folder / "worker", analysis=analysis, **guarded) as worker,
        cluster_workers(settings) as workers,
    ):
        wait_for(lambda: workers.slots == 1)
        yield SimpleNamespace(**locals())


@contextmanager
def frozen(member):
    member.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        member.process.send_signal(signal.SIGCONT)


def works(site):
    wait_for(lambda: site.workers.slots == 1)
    return site.workers.submit(os.getppid).result(60) == site.worker.process.pid


def test_a_task_runs_on_the_worker_with_its_models_and_its_error_stays_out_of_the_logs(site):
    assert works(site)
    options = analysis_options(site.settings)
    assert site.workers.submit(build_of, options).result(60) == build_of(options)
    assert str(site.folder / "models") in site.workers.submit(repr, options).result(60)
    with pytest.raises(ValueError, match="Secret"):
        site.workers.submit(int, "Secret^Name").result(60)
    assert "Secret" not in site.worker.log + site.scheduler.log


@pytest.mark.parametrize(("task", "cause"), [((os._exit, 7), "process died"), ((time.sleep, 99), "over 3 s")])
def test_a_crash_or_a_hang_is_that_tasks_own(site, task, cause):
    guilty, neighbour = site.workers.submit(*task), site.workers.submit(abs, -1)
    with pytest.raises(TaskCrashedError, match=cause):
        guilty.result(60)
    assert neighbour.result(60) == 1


@pytest.mark.parametrize("name", ["worker", "scheduler"])
def test_a_frozen_machine_is_given_up_without_blame_and_comes_back(site, name):
    with frozen(getattr(site, name)):
        with pytest.raises(WorkersUnavailableError):
            site.workers.submit(abs, -1).result(40)
        wait_for(lambda: site.workers.slots == 0, 5)
    time.sleep(2)  # what was frozen learns that it was dropped
    assert works(site)


@pytest.mark.parametrize("other", ["model", "version", "store"])
def test_a_worker_that_differs_takes_no_job(site, tmp_path, caplog, other):
    options = dict(site.shared)
    if other == "model":
        manifest = json.loads(
            (file := shutil.copytree(SHIPPED, tmp_path / "m") / f"{DEFAULT_METHOD}.json").read_text()
        )
        file.write_text(json.dumps(manifest | {"parameters": manifest["parameters"] | {"retrained": True}}))
        options["analysis"] = {"models_dir": str(file.parent)}
    elif other == "version":
        options["command"] = [sys.executable, "-c", f"import node; node.VERSION = '9.9'\n{GUARDED}"]
    else:
        (tmp_path / "store-id").write_text("that of another installation")
        options["store"] = str(tmp_path)
    with Member("worker", tmp_path / "odd", **options) as odd:
        wait_for(lambda: "takes no job" in caplog.text)
        assert site.workers.slots == 1
        futures = [site.workers.submit(os.getppid) for _ in range(20)]
        assert {future.result(60) for future in futures} == {site.worker.process.pid}
        assert odd.stop() == 0
    wait_for(lambda: not site.workers._told)


@pytest.mark.parametrize("name", ["worker", "scheduler"])
def test_each_opens_one_port_which_wants_a_certificate_of_the_cluster(site, tmp_path, name):
    sockets = psutil.Process(getattr(site, name).process.pid).net_connections()
    (address,) = [each.laddr for each in sockets if each.status == "LISTEN"]
    assert address.ip == "127.0.0.1"

    def greeting(context):
        try:
            with context.wrap_socket(
                socket.create_connection(address, 10), server_hostname=address.ip
            ) as link:
                return link.recv(1)
        except (ssl.SSLError, ConnectionError):
            return b""

    ours = site.settings.cluster.tls
    foreign = Tls(**Authority(tmp_path).issue("stranger") | {"ca": ours.ca})
    assert greeting(tls_context(ours, server=False))
    assert not greeting(tls_context(foreign, server=False))
    assert not greeting(ssl.create_default_context(cafile=ours.ca))


def test_a_taken_port_is_named(site):
    done = site.scheduler.cli("scheduler")
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert "cannot listen" in done.stderr


def test_unsafe_settings_are_refused(tmp_path):
    cluster = cluster_section(tmp_path)
    with pytest.raises(ValidationError, match="tls"):
        Settings(cluster={})
    for key in ("scheduler_host", "worker_host"):
        for wildcard in ("0.0.0.0", "::", "[::]", "*"):
            with pytest.raises(ValidationError, match="not all of them"):
                Settings(cluster=cluster | {key: wildcard})
    with pytest.raises(SettingsError, match="authority of its own"):
        check_cluster(Settings(cluster=cluster, dicom={"tls": cluster["tls"]}))
