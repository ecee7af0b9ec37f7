"""One stored image, with what is needed to show it, to decide on it or to analyze it again."""

import io
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from node.analysis.outcome import Outcome
from node.dicom.header import read_header
from node.dicom.values import short, texts
from node.errors import NotOnRecordError
from node.records import Status
from node.state.database.tables import analyses, headers, images, jobs
from pipeline.records import Findings


@dataclass(frozen=True, kw_only=True)
class StoredImage:
    id: int
    study_id: int
    sender: str
    side: str
    view: str
    file_key: str
    sha256: str
    purged_at: datetime | None
    is_mammogram: bool
    is_current: bool
    status: Status
    analysis_id: int | None
    outcome: Outcome | None  # the latest
    shape: tuple[int, int]  # rows, columns; zeros if the header has none
    orientation: list[str]  # Patient Orientation: where the columns, and then the rows, run to

    @property
    def findings(self) -> Findings | None:
        """None while a new analysis is awaited: the old marks no longer stand."""
        return self.outcome.findings if self.outcome and self.status == Status.ANALYZED else None

    @property
    def why_not_shown(self) -> str | None:
        """Only what a worker has decoded, and lived, is decoded again for a reader."""
        if self.purged_at:
            return f"The image was deleted on {self.purged_at:%Y-%m-%d}, by the retention rules"
        if self.status in (Status.QUEUED, Status.RUNNING):
            return "The image is shown once it has been analyzed"
        was_decoded = self.outcome and self.outcome.pixel_sha256 and self.status != Status.FAILED
        return None if was_decoded and self.is_mammogram and all(self.shape) else "The image is not shown"


def stored_image(connection: Connection, image_id: int) -> StoredImage:
    row = connection.execute(
        select(*images.c["id", "study_id", "sender", "side", "view", "is_mammogram", "is_current"])
        .add_columns(*images.c["file_key", "sha256", "purged_at"])
        .add_columns(*jobs.c["status", "analysis_id"], analyses.c.outcome, headers.c.header)
        .join_from(images, jobs)
        .outerjoin(headers)
        .outerjoin(analyses, analyses.c.id == jobs.c.analysis_id)
        .where(images.c.id == image_id)
    ).first()
    if row is None:
        raise NotOnRecordError(f"There is no image number {image_id}")
    values: dict[str, Any] = row._asdict() | {
        "status": Status(row.status),
        "shape": (0, 0),
        "orientation": [],
    }
    if kept := values.pop("header"):
        header = read_header(io.BytesIO(kept))
        values["shape"] = (short(header, "Rows") or 0, short(header, "Columns") or 0)
        values["orientation"] = texts(header, "PatientOrientation")
    values["outcome"] = row.outcome and Outcome.model_validate_json(row.outcome)
    return StoredImage(**values)
