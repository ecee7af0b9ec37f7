"""What became of one image, in the form that the database keeps and reports are written from."""

from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from node.records import ReasonKind, ResultObject, Status
from pipeline.records import Findings


class Outcome(BaseModel):
    model_config = ConfigDict(frozen=True)

    status: Status
    reason: str | None = None  # why it was skipped or failed
    reason_kind: ReasonKind | None = Field(default=None, exclude=True)  # stored in a column, not in the JSON
    findings: Findings | None = None  # only when analyzed
    pixel_sha256: str | None = None  # of the decoded pixels, or of the encoded ones if never decoded
    software_version: str | None = None
    method: str | None = None
    model_hash: str | None = None
    operating_point: str | None = None
    threshold: float | None = None
    thresholds: dict[str, float] = {}  # of all the method's named operating points
    spacing_mm: tuple[float, float] | None = None
    spacing_source: str | None = None
    notes: tuple[str, ...] = ()  # an implant, a partial view, tags that disagree with the pixels

    @property
    def marks(self) -> int | None:
        return len(self.findings.marks) if self.findings else None


@dataclass(frozen=True, kw_only=True)
class Analysis:
    outcome: Outcome
    results: tuple[ResultObject, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ReportedImage:
    header: bytes  # `Identity.header`
    outcome: Outcome
