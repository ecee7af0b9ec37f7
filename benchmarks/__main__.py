"""The node beside its peers, interleaved in one run: `python -m benchmarks [--rounds N] [--only NAME]`."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import psutil
import typer
from sqlalchemy import select

from benchmarks.analysis import cpu_beside_yardstick, seconds_alone
from benchmarks.figures import heading, row, seconds_of, spread
from benchmarks.peers import fast_orthanc, storescp, storescu
from benchmarks.studies import full_size_studies, save_as_new
from node.state.database.tables import audit_events
from tests.support.node import Node

RESULTS_PER_STUDY = 6  # four SEGs and two reports


class Bench:
    def __init__(self, folder: Path, stack: ExitStack, rounds: int) -> None:
        self.folder, self.rounds, self.studies = folder, rounds, full_size_studies(4)
        pacs_port, self.wait_at_pacs = stack.enter_context(storescp(folder / "pacs"))
        self.storing = stack.enter_context(fast_orthanc(folder / "storing"))
        self.forwarding = stack.enter_context(fast_orthanc(folder / "forwarding", pacs_port))
        pacs = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": pacs_port}
        sections = {"analysis": {"workers": 2}, "web": {"enabled": True}, "study": {"quiet_seconds": 120}}
        self.node = Node(folder / "node", destinations=[pacs], **sections).start()
        stack.callback(self.node.stop)
        for port, results in (
            (self.storing.dicom_port, 0),
            (self.forwarding.dicom_port, 4),
            (self.node.port, 6),
        ):
            self._round_trip(port, results, 0)  # warms each up

    def receiving(self) -> None:
        idle, busy, theirs = [], [], []
        for turn in range(self.rounds):
            first, second = self._study(turn, "first"), self._study(turn + 1, "second")
            theirs.append(storescu(self.storing.dicom_port, second))
            idle.append(storescu(self.node.port, first))
            busy.append(storescu(self.node.port, second))  # both workers are still at the first
            self.wait_at_pacs(2 * RESULTS_PER_STUDY)
        for what, ours in (("its analysis starting", idle), ("both workers busy throughout", busy)):
            ratio = f"{median(theirs) / median(ours):.2f} times as fast"
            row(f"Receiving a study, {what}", spread(ours, "s"), f"Orthanc: {spread(theirs, 's')}", ratio)

    def round_trip(self) -> None:
        ours, theirs = [], []
        for turn in range(self.rounds):
            theirs.append(self._round_trip(self.forwarding.dicom_port, 4, turn))
            ours.append(self._round_trip(self.node.port, RESULTS_PER_STUDY, turn))
        peer = f"Orthanc, store and forward: {spread(theirs, 's')}"
        ratio = f"{median(ours) / median(theirs):.2f} of its time"
        row("First byte in to last result at the PACS", spread(ours, "s"), peer, ratio)

    def analysis(self) -> None:
        files = [file for turn in range(len(self.studies)) for file in self._study(turn, str(turn))]
        ours, yardstick, peak_mb = cpu_beside_yardstick(files)
        ratio = f"{median(ours) / median(yardstick):.2f} of its time"
        mine = f"{spread(ours, 's')}; peak {peak_mb:.0f} MB"
        row("`speck-net`, file to findings, CPU time", mine, f"PyWavelets: {spread(yardstick, 's')}", ratio)

    def sustained(self) -> None:
        ours, alone = [], []
        for _ in range(3):
            files = [file for turn in range(8) for file in self._study(turn, str(turn))]
            alone.append(len(files) / seconds_alone(files, workers=2))
            started = time.perf_counter()
            storescu(self.node.port, files)
            self.wait_at_pacs(8 * RESULTS_PER_STUDY)
            ours.append(len(files) / (time.perf_counter() - started))
        peer, ratio = f"analysis alone: {spread(alone, 'a second')}", f"{median(ours) / median(alone):.0%}"
        row("Images in and results out, two workers", spread(ours, "a second"), peer, ratio)

    def commands(self) -> None:
        for arguments in (["--help"], ["jobs", "--config", str(self.node.config)]):
            command = [str(Path(sys.executable).with_name("mammonode")), *arguments]
            run = partial(subprocess.run, command, check=True, capture_output=True)
            row(
                f"`mammonode {arguments[0]}`",
                spread([seconds_of(run) for _ in range(self.rounds)], "s"),
                "",
                "",
            )

    def idle(self) -> None:
        delays = []
        for turn in range(self.rounds):
            self._round_trip(self.node.port, RESULTS_PER_STUDY, turn)
            with self.node.database.read() as connection:
                first = self.node.rows("SELECT max(id) - 3 FROM images")[0][0]
                times = (
                    select(audit_events.c.at)
                    .where(audit_events.c.image_id == first)
                    .order_by(audit_events.c.id)
                )
                received, running, *_ = connection.scalars(times)
            delays.append((running - received).total_seconds())
        row("From an image's commit to its job's start", spread(delays, "ms", 1000), "", "")
        node = psutil.Process(self.node.process.pid)
        processes = [node, *node.children(recursive=True)]

        def cpu_seconds() -> float:
            return float(sum(sum(each.cpu_times()[:2]) for each in processes))

        time.sleep(3)
        before = cpu_seconds()
        time.sleep(30)
        row("Idle node, all its processes", f"{(cpu_seconds() - before) / 30:.2%} of a core", "", "")

    def _study(self, turn: int, name: str = "study") -> list[Path]:
        return save_as_new(self.studies[turn % len(self.studies)], self.folder / "sent" / name)

    def _round_trip(self, port: int, results: int, turn: int) -> float:
        files = self._study(turn)
        seconds = seconds_of(lambda: (storescu(port, files), self.wait_at_pacs(results)))
        time.sleep(1.2)  # Orthanc keeps its association, and the PACS serves one at a time
        return seconds


PARTS = ("receiving", "round_trip", "analysis", "sustained", "commands", "idle")


def main(
    rounds: int = 8, only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None
) -> None:
    with tempfile.TemporaryDirectory(prefix="mammonode-benchmark-") as folder, ExitStack() as stack:
        bench = Bench(Path(folder), stack, rounds)
        heading("What", "mammonode", "Peer", "Ratio")
        for part in only or PARTS:
            getattr(bench, part)()


if __name__ == "__main__":
    typer.run(main)
