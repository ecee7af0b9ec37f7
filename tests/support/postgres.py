"""A real Postgres server on loopback, which a test may also kill."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil
import psycopg

from node.cli.demo.ports import free_port
from tests.support.needs import need_program, wait_for

_OWNER = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}  # Postgres refuses to run as root


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        options = ["-D", folder, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"]
        subprocess.run([need_program("initdb"), *options], check=True, capture_output=True, **_OWNER)

    def start(self):
        options = ["-D", self.folder, "-p", str(self.port), "-h", "127.0.0.1", "-k", self.folder]
        self.process = subprocess.Popen(
            [need_program("postgres"), *options], stderr=subprocess.DEVNULL, **_OWNER
        )
        wait_for(self._answers)

    def kill(self):
        """As a power cut would."""
        self.process.send_signal(signal.SIGSTOP)
        children = psutil.Process(self.process.pid).children()
        for process in [*children, self.process]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        psutil.wait_procs(children, timeout=2)

    def url(self, name="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def new_database(self, setting=None):
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
            if setting:
                connection.execute(f"ALTER DATABASE {name} SET {setting}")
        return self.url(name)

    def _answers(self):
        assert self.process.poll() is None, "Postgres did not start"
        try:
            psycopg.connect(self.url(), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def run_postgres():
    need_program("initdb")
    with tempfile.TemporaryDirectory(prefix="mammonode-postgres-") as folder:
        if _OWNER:
            shutil.chown(folder, "postgres")
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.process.send_signal(signal.SIGQUIT)
            server.process.wait()
