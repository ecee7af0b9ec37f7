"""Two workers against one, and the dispatcher's ceiling: `python -m benchmarks.cluster`.

The node's own dispatcher runs on Postgres, with a scheduler and workers as processes under mutual TLS.
"""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, redirect_stdout, suppress
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

import psutil
import typer
from sqlalchemy import func, select

from node.analysis.outcome import Outcome
from node.cli.demo.phantom import generate_study
from node.flow.dispatch.dispatcher import Dispatcher
from node.flow.receive.intake import Intake, Origin
from node.flow.steps import Shutdown, running
from node.records import Status, Via
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.database.tables import analyses, images, jobs
from node.state.store.base import new_key
from node.state.store.opening import open_store, pair_store
from node.workers.base import Workers
from node.workers.cluster import cluster_workers
from node.workers.task import Finished
from tests.support.cluster import Member, cluster_section
from tests.support.needs import wait_for
from tests.support.postgres import run_postgres
from tests.support.studies import one_view


class EmptyAnalysis(Workers):
    """Each job crosses the cluster and does nothing there. As many are under way as 32 slots would take."""

    slots = 32

    def __init__(self, cluster: Workers) -> None:
        self._cluster = cluster

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._cluster.submit(Finished, outcome=Outcome(status=Status.ANALYZED))


class Bench:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self.settings, self.store = settings, open_store(settings)
        self.database = open_database(settings, migrate=True)
        pair_store(self.store, self.database)
        generate_study(folder)
        self.files = [self.store.put(new_key("images"), file.read_bytes()) for file in folder.rglob("*.dcm")]
        self.parts = {"dispatcher": psutil.Process()}

    def queue(self, count: int) -> None:
        """Every job has its own study and UID, and reads one of four full-size files."""
        intake = Intake(self.settings, self.database, self.store)
        template = one_view(PixelData=b"")
        for _ in range(count):
            template.SOPInstanceUID = template.StudyInstanceUID = f"2.25.{time.time_ns()}"
            template.save_as(file := BytesIO(), enforce_file_format=True)
            (spool := intake.spool()).write(file.getvalue())
            image_id = intake.accept(spool, Origin(sender="BENCH", address="", via=Via.C_STORE)).image_id
            with self.database.write() as transaction:
                transaction.update(images, image_id, **asdict(self.files[image_id % len(self.files)]))

    def measure(self, name: str, workers: Workers, count: int) -> float:
        self.queue(count)
        with self.database.read() as connection:
            before = connection.scalar(select(func.coalesce(func.max(analyses.c.id), 0)))
        cpu, started = self._cpu_seconds(), time.perf_counter()
        with running(
            [dispatcher := Dispatcher(self.settings, self.database, self.store, workers)], Shutdown()
        ):
            while dispatcher.busy or self._count(jobs.c.status.in_([Status.QUEUED, Status.RUNNING])):
                time.sleep(0.02)
            rate = count / (time.perf_counter() - started)
        if self._count(jobs.c.analysis_id > before, jobs.c.status == Status.ANALYZED) != count:
            raise SystemExit("Not every image was analyzed")
        spent = (f"{part} {(now - cpu[part]) / count * 1e3:.1f}" for part, now in self._cpu_seconds().items())
        print(f"{name}: {rate:.2f} jobs a second; CPU ms a job: {', '.join(spent)}", flush=True)
        return rate

    def _count(self, *conditions: Any) -> int:
        with self.database.read() as connection:
            return connection.scalar(select(func.count()).select_from(jobs).where(*conditions)) or 0

    def _cpu_seconds(self) -> dict[str, float]:
        seconds = dict.fromkeys(self.parts, 0.0)
        for name, part in self.parts.items():
            for process in [part, *(() if name == "dispatcher" else part.children(recursive=True))]:
                with suppress(psutil.NoSuchProcess):
                    seconds[name] += sum(process.cpu_times()[:2])
        return seconds


def main(
    each: Annotated[int, typer.Option("--images", help="For each worker.")] = 60, empty_jobs: int = 1500
) -> None:
    with tempfile.TemporaryDirectory() as name, run_postgres() as postgres, ExitStack() as stack:
        folder = Path(name)
        shared = {"store": str(folder / "store"), "cluster": cluster_section(folder / "ca")}
        bench = Bench(Settings(data_dir=folder, database=postgres.new_database(), **shared), folder / "study")
        bench.parts["Postgres"] = psutil.Process(postgres.process.pid)

        def start(role: str, name: str) -> None:
            stack.callback((member := Member(role, folder / name, **shared).launch()).kill)
            bench.parts[name] = psutil.Process(member.process.pid)

        start("scheduler", "scheduler")
        workers, rates = stack.enter_context(cluster_workers(bench.settings)), []
        for count in (1, 2):
            start("worker", f"worker {count}")
            wait_for(lambda count=count: workers.slots == count)
            with redirect_stdout(None):
                bench.measure("warming up", workers, 2 * count)
            rates.append(bench.measure(f"{count} of 2 workers", workers, each * count))
        print(f"Two workers against one: {rates[1] / rates[0]:.2f} times")
        bench.measure("Empty analysis", EmptyAnalysis(workers), empty_jobs)


if __name__ == "__main__":
    typer.run(main)
