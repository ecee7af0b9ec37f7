"""The console on a database of a million images: `python -m benchmarks.console FOLDER [--database URL]`.

It fills the database on its first run, and keeps it for the next.
"""

import threading
import time
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import httpx
import psutil
import typer

from benchmarks.figures import heading, row, seconds_of, spread
from benchmarks.million import accession_number, fill, image_uid, patient_id
from benchmarks.peers import storescu
from benchmarks.studies import full_size_studies, save_as_new
from node.state.database.opening import open_database
from node.state.database.transaction import utc_now
from node.web.accounts.roles import Role
from node.web.accounts.tokens import add_token, revoke_token
from node.web.accounts.users import demo_link
from tests.support.console import client_for, multipart, server_of
from tests.support.node import Node


class Bench:
    def __init__(self, node: Node, images: int, rounds: int) -> None:
        self.node, self.images, self.rounds = node, images, rounds
        self.http: httpx.Client = client_for(node.settings)
        self.http.get(demo_link(node.settings, node.database))
        self.server = server_of(node)
        self.postgres = None
        if node.settings.database:
            self.postgres = psutil.Process(node.rows("SELECT pg_backend_pid()")[0][0]).parent()
        (self.study,) = full_size_studies(1)

    def pages(self) -> None:
        self._send()
        middle, today = self.images // 8, utc_now().date()
        month = f"{today - timedelta(days=400):%Y-%m}"
        ((newest, image),) = self.node.rows("SELECT study_id, id FROM images ORDER BY id DESC LIMIT 1")
        paths = [
            *("/", "/?days=728", "/health", "/metrics", "/api/status", "/api/marks?format=csv", "/accounts"),
            *("/studies", f"/studies?before={self.images // 2}", "/studies?undelivered=true"),
            *(
                f"/studies?q={text}"
                for text in (accession_number(middle), patient_id(middle), image_uid(middle))
            ),
            *("/studies?q=family4711", "/studies?q=nobody", "/studies?q=given"),
            *(
                "/studies?sender=MAMMO2",
                "/studies?sender=NONE",
                "/studies?status=failed",
                "/studies?status=queued",
            ),
            *("/studies?sender=MAMMO1&status=skipped", "/studies?sender=NONE&status=skipped"),
            *(f"/studies?since={month}&until={month}", "/studies?since=2000-01&status=analyzed"),
            *(f"/studies/{middle}", f"/studies/{newest}", f"/api/studies/{newest}", f"/api/images/{image}"),
            *(
                "/studies?order=score",
                "/studies?order=score&status=failed",
                "/studies?order=score&sender=MAMMO2",
            ),
            *(
                f"/studies?order=score&since={month}&until={month}",
                "/studies?partly_searched=true",
                "/audit?actor=mammo1",
            ),
            *("/audit", f"/audit?before={self.images}", f"/audit?q={accession_number(middle)}"),
            *("/audit?action=job.failed", "/audit?actor=user:demo", "/audit?actor=node&action=job.skipped"),
            *(f"/audit?since={month}&until={month}", f"/audit/reconcile?since={month}&until={month}"),
            *(f"/audit/reconcile?since={today - timedelta(days=days)}" for days in (365, 1090)),
            "/audit/reconcile?since=",
        ]
        heading("Page", "Time", "CPU time")
        for path in paths:
            self._get(path)
            self._time(f"`{path}`", [path] * self.rounds)

    def pictures(self) -> None:
        self._send()
        images = [each.id for each in self.node.rows("SELECT id FROM images ORDER BY id DESC LIMIT 4")]
        self._get(f"/images/{images.pop()}/preview")  # the first picture also loads the libraries
        heading("Picture of a 3328x4096 image", "Time", "CPU time")
        self._time("Preview, with decoding", [f"/images/{each}/preview" for each in images])
        self._time("Tile", [f"/images/{each}/region?x=1024&y=1024&w=1024&h=1024" for each in images])

    def exports(self) -> None:
        heading("Export", "Rows", "CPU time", "Growth of the console's memory")
        for path in (
            f"/api/images?format=csv&since={utc_now().date() - timedelta(days=110)}",
            "/api/images?format=csv",
        ):
            before = peak = self.server.memory_info().rss
            started, lines = self._cpu_seconds(), 0
            with self.http.stream("GET", path) as response:
                for piece in response.iter_bytes():
                    lines, peak = lines + piece.count(b"\n"), max(peak, self.server.memory_info().rss)
            row(
                f"`{path}`",
                f"{lines - 1:,}",
                f"{self._cpu_seconds() - started:.1f} s",
                f"{(peak - before) / 1e6:.0f} MB",
            )

    def receiving(self) -> None:
        """Beside a client that loads pages and pictures without a pause, which no reader does."""
        self._send()
        ((study, image),) = self.node.rows("SELECT study_id, id FROM images ORDER BY id DESC LIMIT 1")
        paths = (
            "/",
            "/studies",
            f"/studies/{study}",
            f"/images/{image}/region?x=0&y=1024&w=1024&h=1024",
            "/audit",
        )
        quiet, browsed, uploaded = [], [], []

        def browse(stop: threading.Event) -> None:
            while not stop.is_set():
                for path in paths:
                    self._get(path)

        for _ in range(self.rounds):
            quiet.append(self._send())
            browser = threading.Thread(target=browse, args=(stop := threading.Event(),))
            files = save_as_new(self.study, self.node.folder / "sent")
            browser.start()
            browsed.append(storescu(self.node.port, files))
            stop.set()
            browser.join()
            self.node.wait_until_idle()
            uploaded.append(self._stow())
        heading("Receiving a study of 109 MB", "Time")
        row("C-STORE", spread(quiet, "s"))
        row("C-STORE while browsing", f"{spread(browsed, 's')}, {median(browsed) / median(quiet):.2f} times")
        row("STOW-RS", spread(uploaded, "s"))

    def idle(self) -> None:
        time.sleep(3)
        before = sum(self.server.cpu_times()[:2])
        time.sleep(30)
        heading("Idle console", "Memory")
        used = (sum(self.server.cpu_times()[:2]) - before) / 30
        row(f"{used:.2%} of a core", f"{self.server.memory_info().rss / 1e6:.0f} MB")

    def _time(self, name: str, paths: list[str]) -> None:
        before = self._cpu_seconds()
        seconds = [seconds_of(partial(self._get, path)) for path in paths]
        row(name, spread(seconds, "ms", 1000), f"{1000 * (self._cpu_seconds() - before) / len(paths):.0f} ms")

    def _cpu_seconds(self) -> float:
        """Of the console and of Postgres, which must be on this machine. Other load changes it little."""
        processes = [self.server, *([self.postgres, *self.postgres.children()] if self.postgres else [])]
        total = 0.0
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
        return total

    def _get(self, path: str) -> None:
        self.http.get(path).raise_for_status()

    def _send(self) -> float:
        seconds = storescu(self.node.port, save_as_new(self.study, self.node.folder / "sent"))
        self.node.wait_until_idle()
        return seconds

    def _stow(self) -> float:
        request = multipart(
            *(file.read_bytes() for file in save_as_new(self.study, self.node.folder / "sent"))
        )
        token = add_token(self.node.database, "benchmark", "benchmark", Role.SENDER)
        body = memoryview(request.pop("content"))
        pieces = (body[start : start + (1 << 20)].tobytes() for start in range(0, len(body), 1 << 20))
        with client_for(self.node.settings, token) as client:
            seconds = seconds_of(
                lambda: client.post("/dicom-web/studies", content=pieces, **request).raise_for_status()
            )
        revoke_token(self.node.database, "benchmark", "benchmark")
        self.node.wait_until_idle()
        return seconds


PARTS = ("idle", "pages", "exports", "pictures", "receiving")


def main(
    folder: Path,
    database: str | None = None,
    images: int = 1_000_000,
    rounds: int = 5,
    only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None,
) -> None:
    node = Node(folder.absolute(), database=database, web={"enabled": True})
    empty = open_database(node.settings, migrate=True)
    if not node.rows("SELECT 1 FROM studies LIMIT 1"):
        fill(empty, images)
    node.start()
    try:
        bench = Bench(node, images, rounds)
        for part in only or PARTS:
            getattr(bench, part)()
    finally:
        node.stop()


if __name__ == "__main__":
    typer.run(main)
