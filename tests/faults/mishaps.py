"""The things that go wrong in a fault run. Each returns once the site is whole again."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from io import BytesIO
from uuid import uuid4

import psutil
import psycopg
import pytest
from pydicom import dcmread, uid

from node.state.database.opening import SQLITE_FILE
from node.state.database.rows import load_study
from node.state.database.tables import facts, headers, images, pending_deletions, studies
from node.state.store.base import STORE_ID
from node.web.connections import MAX_CONNECTIONS
from tests.support.console import client_for
from tests.support.dicom_files import to_bytes
from tests.support.needs import wait_for
from tests.support.peers import send
from tests.support.relay import relay

DISK_SIZE = "4g"


@contextmanager
def small_disk(folder):
    folder.mkdir()
    options = ["-t", "tmpfs", "-o", f"size={DISK_SIZE},mode=700", "tmpfs", folder]
    if os.geteuid() or subprocess.run(["mount", *options], check=False).returncode:
        pytest.skip("filling a real disk needs the right to mount one")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Mishaps:
    """`expected` maps the UID of each image that was harmed on purpose to words in its reason."""

    def __init__(self, node, pacs, postgres, modality, random):
        self.node, self.pacs, self.postgres, self.modality, self.random = (
            node,
            pacs,
            postgres,
            modality,
            random,
        )
        self.expected = {}

    def kill_node(self):
        if self.random.random() < 0.5:
            self.node.kill()
        else:  # its workers must notice, and go
            workers = self._workers()
            self.node.process.kill()
            self.node.process.wait()
            wait_for(lambda: not any(map(_is_alive, workers)))
        self.node.start()

    def kill_worker(self):
        with suppress(psutil.NoSuchProcess):
            self.random.choice(wait_for(self._workers)).kill()

    def kill_database(self):
        if self.postgres is None:  # SQLite lives in the node
            return self.kill_node()
        self.postgres.kill()
        time.sleep(self.random.random())
        return self.postgres.start()

    def terminate(self):
        assert self.node.stop() == 0
        self.node.start()

    def fill_disk(self):
        folder = self.node.settings.data_dir
        ballast = folder / "ballast"
        subprocess.run(
            ["mount", "-o", f"remount,size={psutil.disk_usage(folder).used + (16 << 20)}", folder], check=True
        )
        with ballast.open("wb", buffering=0) as file, suppress(OSError):
            while True:
                file.write(bytes(4096))
        image = self.modality.new_image()
        assert self.node.send(image) == [0xA700]
        time.sleep(1)
        ballast.unlink()
        subprocess.run(["mount", "-o", f"remount,size={DISK_SIZE}", folder], check=True)
        self.modality.send([image])

    def cut_transfer(self):
        image = self.modality.new_image()
        with relay(self.node.port, cut_after=self.random.randrange(1, len(image.PixelData))) as port:
            assert send(port, [image]) == [None]
        self.modality.send([image])

    def hang_decoder(self):
        self._poison(uid.JPEGLSLossless, "Quarantined")

    def crash_decoder(self):
        self._poison(uid.JPEG2000Lossless, "Quarantined")

    def damage_file(self):
        image, workers = self.modality.new_image(), wait_for(self._workers)
        for worker in workers:
            worker.suspend()
        self.modality.send([image])
        for row in self.node.rows(
            "SELECT file_key FROM images WHERE sop_instance_uid = :uid", uid=image.SOPInstanceUID
        ):
            with (self.node.settings.data_dir / row.file_key).open("r+b") as file:
                file.seek(-1000, os.SEEK_END)
                file.write(b"bit rot")
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.resume()
        self.expected[image.SOPInstanceUID] = "damaged"

    def pacs_down(self):
        self.pacs.stop()
        time.sleep(1.5)
        self.pacs.start()

    def pacs_slow(self):
        self._pacs_answers(lambda event: time.sleep(0.5) or 0)

    def pacs_silent(self):
        """It stores the object after the node has given up waiting, so the node must send it again."""
        self._pacs_answers(lambda event: time.sleep(3) or 0)

    def pacs_refuses(self):
        statuses = iter([0xA900, 0xC000, 0x0110, 0xB000, 0x0122, 0xA700])
        self._pacs_answers(lambda event: next(statuses, 0), count=6)

    def pacs_hangs_up_on_a_kind(self):
        self._pacs_fails_masks(lambda event: event.assoc.abort() or 0xC000)

    def pacs_has_no_room_for_a_kind(self):
        self._pacs_fails_masks(lambda event: 0xA700)

    def archive_aborts_commitment(self):
        aborted = []
        self.pacs.on_commitment = lambda event: aborted.append(event.assoc.abort())
        self.modality.send([self.modality.new_image()])
        wait_for(lambda: aborted, 300)
        self.pacs.on_commitment = lambda event: None

    def store_read_only(self):
        incoming = self.node.settings.data_dir / "incoming"
        subprocess.run(["mount", "--bind", "-o", "ro", incoming, incoming], check=True)
        self._refuses_until("store", lambda: subprocess.run(["umount", "--lazy", incoming], check=True))

    def results_read_only(self):
        (folder := self.node.settings.data_dir / "results").mkdir(exist_ok=True)
        subprocess.run(["mount", "--bind", "-o", "ro", folder, folder], check=True)
        try:
            self.modality.send([self.modality.new_image()])
            wait_for(lambda: self._faults() == ["The store takes images, and no results"])
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)
        wait_for(lambda: not self._faults())

    def store_id_lost(self):
        identity = (file := self.node.settings.data_dir / STORE_ID).read_text()
        file.unlink()
        self.modality.send([self.modality.new_image()])
        assert file.read_text() == identity
        wait_for(lambda: not self._faults())

    def neglected_while_off(self):
        """Retention meets a file that will not go, one that cannot be read, and one dated by a clock in 1980."""
        self._reported_study()
        assert self.node.stop() == 0
        root, long_ago = self.node.settings.data_dir, datetime(1980, 1, 1, tzinfo=UTC)
        stuck, unreadable, stray = (
            root / f"{folder}/{uuid4().hex}.dcm"
            for folder in ("images/1979-01-01", "images/1979-01-02", "results/1979-01-03")
        )
        stuck.mkdir(parents=True)
        unreadable.parent.mkdir(exist_ok=True), stray.parent.mkdir(parents=True, exist_ok=True)
        unreadable.symlink_to(unreadable.name), stray.touch()
        for file in (unreadable, stray):
            os.utime(file, (0, 0), follow_symlinks=False)
        with self.node.database.write() as transaction:
            transaction.insert(pending_deletions, file_key=str(stuck.relative_to(root)))
            transaction.update(images, 1, received_at=long_ago)
            transaction.put(facts, "clock", value=long_ago.isoformat())
            transaction.put(facts, "swept days", value="[]")
        self.node.start()
        with client_for(self.node.settings) as client:
            wait_for(lambda: not stray.exists() and "undeletable_files 1" in client.get("/metrics").text, 300)
        with self.node.database.write() as transaction:
            transaction.update(images, 1, received_at=transaction.now)
        stuck.rmdir()

    def database_unwritable(self):
        if self.postgres:
            self._set_read_only("on")
            self._refuses_until("database", lambda: self._set_read_only("off"))
        else:
            file = self.node.settings.data_dir / SQLITE_FILE
            wait_for(lambda: not self._faults())  # the console has started, and holds the file
            moved = file.rename(file.with_name("away"))
            self._refuses_until("database", lambda: moved.rename(file))

    def clock_was_ahead(self):
        study_id = self._reported_study()
        with self.node.database.write() as transaction:
            transaction.update(studies, study_id, report_due_at=transaction.now + timedelta(days=365))
        wait_for(lambda: self._study(study_id).report_due_at is None, 300)

    def damage_header(self):
        study_id = self._reported_study()
        image_id = self.node.rows(
            "SELECT max(id) FROM images WHERE study_id = :id AND is_current", id=study_id
        )[0][0]
        with self.node.database.write() as transaction:
            sound = transaction.execute(headers.select().where(headers.c.image_id == image_id)).one().header
            transaction.update(headers, image_id, header=b"bit rot")
            transaction.update(studies, study_id, report_due_at=transaction.now)
        wait_for(lambda: self._study(study_id).report_error, 300)
        self._reported_study()
        with self.node.database.write() as transaction:
            transaction.update(headers, image_id, header=sound)

    def silent_clients(self):
        address = ("127.0.0.1", self.node.settings.web.port)
        wait_for(lambda: not self._faults())
        with ExitStack() as cables:
            for _ in range(MAX_CONNECTIONS + 10):
                cables.enter_context(socket.create_connection(address, 60))
            assert not self._faults()

    def _refuses_until(self, part, mend):
        image = self.modality.new_image()
        try:
            assert self.node.send(image) == [0xA700]
            wait_for(lambda: any(part in fault for fault in self._faults()))
        finally:
            mend()
        self.modality.send([image])
        wait_for(lambda: not self._faults())

    def _faults(self):
        with client_for(self.node.settings) as client:
            return client.get("/health").json()["faults"]

    def _set_read_only(self, value):
        name = self.node.database.engine.url.database
        with psycopg.connect(self.postgres.url(), autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")
            connection.execute(
                "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s", [name]
            )

    def _study(self, study_id):
        with self.node.database.read() as connection:
            return load_study(connection, study_id)

    def _reported_study(self):
        self.modality.send([image := self.modality.new_image()])
        reported = (
            "SELECT studies.id FROM studies JOIN results ON study_id = studies.id"
            " WHERE study_uid = :uid AND image_id IS NULL AND report_due_at IS NULL"
        )
        return wait_for(lambda: self.node.rows(reported, uid=image.StudyInstanceUID), 300)[0].id

    def _pacs_fails_masks(self, fail):
        self.pacs.answer = lambda event: (
            fail(event) if event.request.AffectedSOPClassUID == uid.SegmentationStorage else 0
        )
        study_id = self._reported_study()
        delivered = (
            "SELECT kind FROM deliveries JOIN results ON results.id = result_id"
            " WHERE study_id = :id AND status = 'delivered' ORDER BY kind"
        )
        wait_for(lambda: self.node.rows(delivered, id=study_id) == [("cad-sr",), ("measurement-sr",)], 300)
        self.pacs.answer = lambda event: 0

    def _pacs_answers(self, answer, count=1):
        before, self.pacs.answer = len(self.pacs.offered), answer
        self.modality.send([self.modality.new_image() for _ in range(2)])
        wait_for(lambda: len(self.pacs.offered) >= before + count, 300)
        self.pacs.answer = lambda event: 0

    def _poison(self, syntax, reason):
        image = dcmread(BytesIO(to_bytes(self.modality.new_image(), syntax)))
        self.expected[image.SOPInstanceUID] = reason
        self.modality.send([image])
        # Kills that came meanwhile would hide whose fault the failure is.
        failed = "SELECT 1 FROM jobs JOIN images ON id = image_id WHERE status = 'failed' AND sop_instance_uid = :uid"
        wait_for(lambda: self.node.rows(failed, uid=image.SOPInstanceUID), 300)

    def _workers(self):
        workers = []
        for child in psutil.Process(self.node.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                is_console = any(link.status == "LISTEN" for link in child.net_connections())
                workers += [child] if "--multiprocessing-fork" in child.cmdline() and not is_console else []
        return workers


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
