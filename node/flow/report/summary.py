"""A study's lesions and its score, from the images that its reports show."""

from dataclasses import dataclass, field
from io import BytesIO

from sqlalchemy import Connection

from node.analysis.lesions import study_findings
from node.dicom.header import read_header
from node.flow.correct.patients import is_disputed
from node.flow.report.plan import listed_images
from node.state.database.dossier import load_dossier
from pipeline.location.records import Location


@dataclass(frozen=True)
class LesionMark:
    image_id: int
    mark: int  # counts from 1 in its image


@dataclass(frozen=True, kw_only=True)
class DictatedLesion:
    number: int
    sentence: str
    side: str
    location: Location | None
    score: float
    marks: list[LesionMark]


@dataclass(frozen=True)
class Summary:
    score: float | None = None
    lesions: list[DictatedLesion] = field(default_factory=list)


def summary_of(connection: Connection, study_id: int) -> Summary:
    """Empty while it is in doubt whose study it is, as two patients' marks must not be paired."""
    dossier = load_dossier(connection, study_id)
    listed = [] if is_disputed(dossier) else listed_images(connection, dossier, study_id)
    shown = [(view, image) for view, image in listed if not view.set_aside_at]
    found = study_findings((read_header(BytesIO(image.header)), image.outcome) for _, image in shown)
    lesions = [
        DictatedLesion(
            number=lesion.number,
            sentence=found.sentence(lesion),
            side=lesion.side,
            location=lesion.location,
            score=lesion.score,
            marks=[LesionMark(shown[mark.image][0].id, mark.number + 1) for mark in lesion.marks],
        )
        for lesion in found.lesions
    ]
    return Summary(found.score, lesions)
