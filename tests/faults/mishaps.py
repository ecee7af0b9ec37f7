"""The things that go wrong in a fault run. Each returns once the site is whole again."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from io import BytesIO

import psutil
import pytest
from pydicom import dcmread, uid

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
                workers += [child] if "--multiprocessing-fork" in child.cmdline() else []
        return workers


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
