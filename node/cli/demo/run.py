"""Sends a study through a real node to a PACS, all on this machine, and shows what came out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
from sqlalchemy import select

from node.analysis.files import read_mammogram
from node.analysis.outcome import Outcome
from node.analysis.results.overlay import draw_overlay
from node.cli.demo.pacs import AE_TITLE, receiving_pacs
from node.cli.demo.ports import free_port
from node.errors import NodeError
from node.flow.steps import Shutdown
from node.records import DeliveryStatus
from node.service.run import run_node
from node.settings.file import load_settings
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.database.rows import JOB_ROWS
from node.state.database.states import OPEN
from node.state.database.tables import analyses, deliveries, images, jobs, studies
from node.state.store.opening import open_store

_SETTINGS = """\
data_dir = "data"

[dicom]
port = {dicom_port}

[web]
port = {web_port}

[study]
quiet_seconds = 1

[analysis]
workers = 2

[[destinations]]
name = "demo-pacs"
ae_title = "{pacs_title}"
host = "127.0.0.1"
port = {pacs_port}
"""

_OUTSTANDING = (
    select(jobs.c.image_id)
    .where(jobs.c.status.in_(OPEN))
    .union(
        select(studies.c.id).where(studies.c.report_due_at.is_not(None), studies.c.report_error.is_(None)),
        select(deliveries.c.id).where(deliveries.c.status == DeliveryStatus.PENDING),
    )
)


@dataclass(frozen=True)
class Demo:
    settings: Settings
    database: Database
    shutdown: Shutdown

    def wait_until_delivered(self) -> None:
        while True:
            with self.database.read() as connection:
                if not connection.execute(_OUTSTANDING).first():
                    return
            if self.shutdown.requested.wait(0.1):
                raise NodeError("The node stopped; its log above says why")

    def outcomes(self, pictures: Path) -> Iterator[tuple[str, Outcome]]:
        """Each image's view and outcome, in the order sent. Writes a picture of each that was analyzed."""
        query = JOB_ROWS.add_columns(analyses.c.outcome).join(analyses, analyses.c.id == jobs.c.analysis_id)
        with self.database.read() as connection:
            rows = connection.execute(query.order_by(images.c.id)).all()
        pictures.mkdir()
        for row in rows:
            outcome, view = Outcome.model_validate_json(row.outcome), f"{row.side}{row.view}"
            if outcome.findings:
                mammogram = read_mammogram(Path(open_store(self.settings).locate(row.file_key)))
                picture = cv2.cvtColor(
                    draw_overlay(mammogram, outcome.findings, outcome.notes), cv2.COLOR_RGB2BGR
                )
                name = "-".join(filter(str.isalnum, (str(row.image_id), view)))
                cv2.imwrite(str(pictures / f"{name}.png"), picture)
            yield view, outcome


@contextmanager
def run_demo(folder: Path) -> Iterator[Demo]:
    with receiving_pacs(folder / "pacs") as pacs_port:
        ports = {"dicom_port": free_port(), "web_port": free_port(), "pacs_port": pacs_port}
        (folder / "mammonode.toml").write_text(_SETTINGS.format(pacs_title=AE_TITLE, **ports))
        # A database named in the environment is the site's own, and no place for a demo.
        settings = load_settings(folder / "mammonode.toml").model_copy(update={"database": None})
        shutdown = Shutdown()
        with run_node(settings, shutdown) as database:
            yield Demo(settings, database, shutdown)
