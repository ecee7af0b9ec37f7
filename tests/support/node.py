"""A node as users run it: a process with a settings file."""

import signal
import subprocess
from contextlib import suppress

import psutil
import tomli_w
from sqlalchemy import text

from node.cli.demo.ports import free_port
from node.settings.file import load_settings
from node.state.database.opening import open_database
from tests.support.needs import MAMMONODE, wait_for
from tests.support.peers import send


class Node:
    """`sections` are those of the settings file, laid over defaults that suit a test."""

    def __init__(self, folder, *, environment=None, command=MAMMONODE, **sections):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.config, self.log_file = folder, folder / "mammonode.toml", folder / "node.log"
        self.environment, self.command, self.process, self._database = environment, command, None, None
        self.sections = {
            "data_dir": "data",
            "dicom": {"port": free_port()},
            "web": {"enabled": False, "port": free_port()},
            "study": {"quiet_seconds": 0.3},
            "analysis": {"workers": 1},
        }
        self.configure(**sections)

    def configure(self, **sections):
        for name, value in sections.items():
            self.sections[name] = self.sections.get(name, {}) | value if isinstance(value, dict) else value
        self.config.write_text(tomli_w.dumps({k: v for k, v in self.sections.items() if v is not None}))
        self.port = self.sections["dicom"]["port"]

    def start(self):
        before = len(self.log)
        with self.log_file.open("a") as log:
            command = [*self.command, "serve", "--config", self.config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        wait_for(lambda: "The node is ready" in self.log[before:] or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def kill(self):
        """The node and its children at once, as a power cut would."""
        with suppress(psutil.NoSuchProcess):
            for process in [self.process, *psutil.Process(self.process.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.kill()
        if self._database:
            self._database.engine.dispose()
        print(self.log)  # pytest shows it when the test fails

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    @property
    def settings(self):
        return load_settings(self.config)

    @property
    def database(self):
        self._database = self._database or open_database(self.settings)
        return self._database

    def cli(self, *arguments):
        command = [*self.command, *map(str, arguments), "--config", self.config]
        return subprocess.run(command, capture_output=True, text=True, env=self.environment, timeout=300)

    def send(self, *objects, **options):
        return send(self.port, objects, **options)

    def rows(self, query, **parameters):
        with self.database.read() as connection:
            return connection.execute(text(query), parameters).all()

    def wait_until_analyzed(self, seconds=90):
        wait_for(lambda: not self.rows("SELECT 1 FROM jobs WHERE status IN ('queued', 'running')"), seconds)

    def wait_until_idle(self, seconds=90):
        """No job is open, no report is due, and nothing waits for its first answer."""
        outstanding = (
            "SELECT 1 FROM jobs WHERE status IN ('queued', 'running')"
            " UNION SELECT 1 FROM studies WHERE report_due_at IS NOT NULL"
            " UNION SELECT 1 FROM deliveries WHERE status = 'pending'"
        )
        wait_for(lambda: not self.rows(outstanding), seconds)
