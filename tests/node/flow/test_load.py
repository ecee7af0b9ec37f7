"""Many senders, large objects, long tables and a stop in mid-transfer."""

import os
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from pydicom.uid import BreastTomosynthesisImageStorage
from sqlalchemy import text

from node.flow.dispatch.dispatcher import NEXT_JOBS
from node.flow.report.completion import complete_studies, schedule_report
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.database.tables import metadata
from node.state.database.transaction import utc_now
from tests.support.needs import need_program, wait_for
from tests.support.node import Node
from tests.support.peers import Pacs, send
from tests.support.relay import relay
from tests.support.studies import new_study, one_view

pytestmark = pytest.mark.slow


def peak_mb(pid):
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        pytest.skip("peak memory is read from /proc")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024


def test_32_senders_of_full_size_images_need_little_memory(tmp_path, database_url):
    image = one_view()
    image.Rows, image.Columns, image.PixelData = 4096, 3328, bytes(2 * 4096 * 3328)
    image.save_as(tmp_path / "large.dcm")
    with Node(tmp_path, database=database_url, roles="receive") as node:
        node.send(one_view())
        before, files = peak_mb(node.process.pid), psutil.Process(node.process.pid).num_fds()
        command = [need_program("storescu"), "+II", "127.0.0.1", str(node.port), tmp_path / "large.dcm"]
        senders = [subprocess.Popen(command, env=os.environ | {"TCP_NODELAY": "1"}) for _ in range(32)]
        assert [sender.wait() for sender in senders] == [0] * 32
        assert len(node.rows("SELECT 1 FROM images WHERE size > 27000000")) == 32
        assert peak_mb(node.process.pid) - before < 100  # the images together are 870 MB
        wait_for(
            lambda: psutil.Process(node.process.pid).num_fds() <= files + 10
        )  # but for pooled connections
    shutil.rmtree(tmp_path / "data")


def test_a_tomosynthesis_volume_is_skipped_without_being_loaded(tmp_path):
    volume = one_view(SOPClassUID=BreastTomosynthesisImageStorage, PixelData=bytes(400 << 20))
    volume.save_as(tmp_path / "volume.dcm", enforce_file_format=True)
    with Node(tmp_path) as node:
        subprocess.run(
            [need_program("storescu"), "-R", "127.0.0.1", str(node.port), tmp_path / "volume.dcm"], check=True
        )
        node.wait_until_analyzed()
        assert node.rows("SELECT status, reason FROM jobs") == [("skipped", "Tomosynthesis")]
        assert (
            max(peak_mb(each.pid) for each in [node.process, *psutil.Process(node.process.pid).children()])
            < 400
        )
    shutil.rmtree(tmp_path)


def test_sigterm_lets_a_transfer_finish(tmp_path):
    resume = threading.Event()
    with (
        Pacs() as pacs,
        Node(tmp_path, destinations=[pacs.destination()]) as node,
        relay(node.port, pause_after=100_000, resume=resume) as port,
        ThreadPoolExecutor() as threads,
    ):
        sending = threads.submit(send, port, [one_view()])
        wait_for(lambda: node.rows("SELECT 1 FROM transfers"))
        node.process.send_signal(signal.SIGTERM)
        wait_for(lambda: "Stopping" in node.log)
        resume.set()
        assert (sending.result(), node.process.wait(60)) == ([0], 0)
        assert node.rows("SELECT status FROM jobs") in ([("queued",)], [("analyzed",)])
        node.start().wait_until_idle()
        assert len(pacs.files) == 3


def test_todays_patient_overtakes_a_backlog(tmp_path):
    with Node(tmp_path, roles="receive", rules=[{"sender": "ARCHIVE", "priority": "low"}]) as node:
        node.send(*new_study(), calling="ARCHIVE")
        node.send(one_view())
        node.stop()
        node.configure(roles="dispatch")
        node.start().wait_until_analyzed()
        assert [row.image_id for row in node.rows("SELECT image_id FROM analyses ORDER BY id")] == [
            5,
            1,
            2,
            3,
            4,
        ]


def test_finished_jobs_add_nothing_to_the_cost_of_the_next(tmp_path):
    """Counts SQLite's own steps, which no other load on the machine can change."""
    with Node(tmp_path, roles="receive") as node:
        node.send(*new_study())
    database = open_database(Settings(data_dir=tmp_path / "data"))

    def steps_after_adding(first, last):
        with database.write() as transaction:
            for table, changes in {
                "studies": {"id": "n", "study_uid": "n"},
                "images": {"id": "n", "study_id": "n", "sop_instance_uid": "n"},
                "jobs": {"image_id": "n", "status": "'analyzed'"},
            }.items():
                columns = ", ".join(changes.get(name, name) for name in metadata.tables[table].c.keys())  # noqa: SIM118
                numbers = f"WITH RECURSIVE ns(n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM ns WHERE n < {last})"
                transaction.execute(
                    text(
                        f"INSERT INTO {table} {numbers} SELECT {columns} FROM ns, (SELECT * FROM {table} LIMIT 1)"
                    )
                )
            steps = []
            driver = transaction.connection.connection.driver_connection
            driver.set_progress_handler(lambda: steps.append(1), 1)
            assert len(transaction.execute(NEXT_JOBS, {"count": 2}).all()) == 2
            schedule_report(transaction, first, 0)
            assert first in complete_studies(transaction.connection, utc_now(), 16)
            transaction.update(metadata.tables["studies"], first, report_due_at=None)
            driver.set_progress_handler(None, 1)
        return len(steps)

    assert steps_after_adding(100, 1100) * 1.2 > steps_after_adding(2000, 52_000)
