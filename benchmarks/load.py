"""Whether time wears a node down: `python -m benchmarks.load [--images N] [--finished N]`."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
import typer

from benchmarks.figures import heading, row
from benchmarks.million import accession_number, fill
from benchmarks.peers import storescp
from node.audit.listing import job_rows
from node.cli.demo.phantom import generate_view
from node.flow.dispatch.dispatcher import NEXT_JOBS
from node.records import Status
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.opening import open_database
from node.state.database.rows import (
    JOB_ROWS,
    Job,
    load,
)
from node.state.database.states import move_job
from node.state.database.tables import jobs
from tests.support.needs import need_program
from tests.support.node import Node
from tests.support.postgres import run_postgres

STAGES = 5


def memory_and_files(folder: Path, images: int) -> None:
    """Small generated images, four to a study and to an association, each analysed, reported and delivered."""
    generate_view(shape=(440, 320), spacing_mm=0.15).save_as(folder / "small.dcm", enforce_file_format=True)
    heading("Images", "Node, MB", "Worker, MB", "Open files", "Threads")
    with storescp(folder / "pacs") as (port, _):
        pacs = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": port}
        node = Node(folder / "node", destinations=[pacs]).start()
        command = [need_program("storescu"), "-R", "+II", "+IR", "1", "+IS", "4", "--repeat", "4"]
        try:
            for _ in range(STAGES):
                for _ in range(images // STAGES // 4):
                    subprocess.run([*command, "127.0.0.1", str(node.port), folder / "small.dcm"], check=True)
                node.wait_until_idle(3600)
                main = psutil.Process(node.process.pid)
                worker = max(main.children(), key=lambda child: child.memory_info().rss)
                sizes = [f"{each.memory_info().rss / 2**20:.0f}" for each in (main, worker)]
                analyzed = node.rows("SELECT count(*) FROM jobs WHERE status = 'analyzed'")[0][0]
                row(f"{analyzed:,}", *sizes, str(main.num_fds() + worker.num_fds()), str(main.num_threads()))
        finally:
            node.stop()


def long_tables(folder: Path, finished: int) -> None:
    heading("Database", "What", "1,000 finished jobs", f"{finished:,}", "Ratio")
    with run_postgres() as postgres:
        for kind in ("SQLite", "Postgres"):
            databases = []
            for count in (1000, finished):
                url = postgres.new_database() if kind == "Postgres" else None
                databases.append(
                    open_database(Settings(data_dir=folder / str(count), database=url), migrate=True)
                )
                fill(databases[-1], count)
            os.sync()
            for what, seconds in (("Take a job", _take_a_job), ("Look up a study", _look_up_a_study)):
                turns = [[seconds(database, turn) for database in databases] for turn in range(1, 201)]
                short, long = (median(column) for column in zip(*turns, strict=True))
                row(kind, what, f"{short * 1000:.2f} ms", f"{long * 1000:.2f} ms", f"{long / short:.2f}")


def _take_a_job(database: Database, turn: int) -> float:
    with database.write() as transaction:
        move_job(
            transaction,
            load(transaction.connection, Job, JOB_ROWS.where(jobs.c.image_id == turn))[0],
            Status.QUEUED,
        )
    started = time.perf_counter()
    with database.write() as transaction:
        (job,) = load(transaction.connection, Job, NEXT_JOBS, {"count": 1})
        move_job(transaction, job, Status.RUNNING, attempt=job.attempt + 1)
    return time.perf_counter() - started


def _look_up_a_study(database: Database, turn: int) -> float:
    started = time.perf_counter()
    with database.read() as connection:
        assert len(list(job_rows(connection, accession=accession_number(turn)))) == 4
    return time.perf_counter() - started


def main(images: int = 5000, finished: int = 1_000_000) -> None:
    with tempfile.TemporaryDirectory(prefix="mammonode-benchmark-") as folder:
        if images:
            memory_and_files(Path(folder), images)
        if finished:
            long_tables(Path(folder), finished)


if __name__ == "__main__":
    typer.run(main)
