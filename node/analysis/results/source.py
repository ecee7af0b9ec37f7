"""The images that a result is about, with what became of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset

from node.analysis.lesions import StudyFindings, study_findings
from node.analysis.outcome import Outcome
from node.dicom.encoding import Attributes, derived_uid
from node.dicom.kinds import in_words, kinds_of
from node.dicom.purpose import sop_class_of
from node.dicom.values import raw, short, texts
from node.dicom.views import modifiers_of, side_of, view_of
from node.records import Status
from pipeline.location.records import Lesion
from pipeline.outlines import MAX_VERTICES, simplify
from pipeline.records import Cluster, Findings, Outline, Unsearched


@dataclass(frozen=True)
class Source:
    header: Dataset
    outcome: Outcome

    @property
    def findings(self) -> Findings | None:
        return self.outcome.findings if self.outcome.status == Status.ANALYZED else None

    @property
    def marks(self) -> tuple[Cluster, ...]:
        return self.findings.marks if self.findings else ()

    @property
    def unsearched(self) -> Unsearched | None:
        return self.findings.unsearched if self.findings else None

    @property
    def is_fully_searched(self) -> bool:
        return self.findings is not None and self.unsearched is None

    @cached_property
    def shape(self) -> tuple[int, int]:
        return short(self.header, "Rows") or 1, short(self.header, "Columns") or 1

    @cached_property
    def side(self) -> str:
        return side_of(self.header)

    @property
    def body_part(self) -> Attributes:
        return {"BodyPartExamined": "BREAST", "Laterality": self.side if self.side in ("L", "R") else None}

    @cached_property
    def view(self) -> str:
        return view_of(self.header)

    @cached_property
    def label(self) -> str:
        """Such as "L MLO", or "R CC ID" for a view with the implant displaced."""
        return " ".join(filter(None, [self.side, self.view, *modifiers_of(self.header)[:2]])) or "Image"

    @cached_property
    def name(self) -> str:
        """With its kind, such as "L CC (synthesized 2D)". A plain view has just its label."""
        kind = in_words(kinds_of(self.header))
        return f"{self.label} ({kind})" if kind else self.label

    @cached_property
    def orientation(self) -> tuple[str, ...]:
        """Of the rows and of the columns; empty unless both are valid."""
        directions = tuple(texts(self.header, "PatientOrientation"))
        is_valid = len(directions) == 2 and all(re.fullmatch("[APRLHF]{1,3}", each) for each in directions)
        return directions if is_valid else ()

    @cached_property
    def reference(self) -> Attributes:
        return {
            "ReferencedSOPClassUID": sop_class_of(self.header).encode("ascii", "replace"),
            "ReferencedSOPInstanceUID": self.uid("SOPInstanceUID"),
        }

    def uid(self, keyword: str) -> bytes:
        """As the sender wrote it. A result cannot do without one, so a missing one is made up."""
        stated = raw(self.header, keyword).strip(b"\0 ")
        return stated or derived_uid(keyword, raw(self.header, "SOPInstanceUID")).encode()

    def coordinates(self, points: ArrayLike) -> bytes:
        """Graphic Data. DICOM puts the first pixel's outer corner at 0, 0, and not its centre."""
        shifted = np.asarray(points, np.float64).reshape(-1, 2) + 0.5
        return shifted.clip(0, self.shape[::-1]).astype("<f4").tobytes()

    def polyline(self, outline: Outline) -> bytes:
        """Closed, and short: past 8,191 points the value no longer fits its explicit VR."""
        kept = outline if len(outline) <= MAX_VERTICES else simplify(outline, 0.5)
        return self.coordinates([*kept, kept[0]])


@dataclass(frozen=True)
class Study:
    """The images of a report, or the one image of any other result."""

    sources: Sequence[Source]

    @cached_property
    def findings(self) -> StudyFindings:
        return study_findings((source.header, source.outcome) for source in self.sources)

    @property
    def lesions(self) -> tuple[Lesion, ...]:
        return self.findings.lesions

    def uid_of(self, lesion: Lesion) -> str:
        """The same in both reports, and in a later one while the lesion's best mark stays."""
        best = lesion.marks[0]
        return derived_uid(
            "lesion", self.sources[best.image].uid("SOPInstanceUID"), best.number, best.cluster.center
        )
