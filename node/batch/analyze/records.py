"""What a run asks of each file, and what became of it."""

from dataclasses import dataclass
from pathlib import Path

from node.analysis.outcome import Outcome
from node.batch.analyze.inputs import Input
from node.records import AnalysisOptions, Identity


@dataclass(frozen=True, kw_only=True)
class Task:
    options: AnalysisOptions
    out: Path | None = None
    stages: bool = False


@dataclass(frozen=True, kw_only=True)
class FileResult:
    file: Input
    outcome: Outcome
    identity: Identity | None = None  # if it has a readable header
    outputs: tuple[Path, ...] = ()
