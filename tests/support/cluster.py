"""A scheduler and workers as users run them: separate processes, under mutual TLS."""

import subprocess

import psutil

from node.cli.demo.ports import free_port
from tests.support.certificates import Authority
from tests.support.needs import wait_for
from tests.support.node import Node


def cluster_section(folder):
    return {"scheduler_port": free_port(), "tls": Authority(folder).issue("member")}


class Member(Node):
    """`role` is the command: scheduler or worker."""

    def __init__(self, role, folder, **options):
        super().__init__(folder, **options)
        self.role = role

    def launch(self):
        self._seen = len(self.log)
        with self.log_file.open("a") as log:
            command = [*self.command, self.role, "--config", self.config]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        return self

    def start(self):
        self.launch()
        wait_for(
            lambda: f"The {self.role} is ready" in self.log[self._seen :] or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.log
        return self

    @property
    def analysts(self):
        """A worker's processes that run the tasks."""
        children = psutil.Process(self.process.pid).children()
        return [child for child in children if "spawn_main" in " ".join(child.cmdline())]
