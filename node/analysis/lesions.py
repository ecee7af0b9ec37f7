"""A study's lesions, their places and its score, as the reports, the console and `analyze` all give them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pydicom import Dataset

from node.analysis.outcome import Outcome
from node.dicom.values import number, text, texts
from node.dicom.views import modifiers_of, side_of, view_of
from node.records import Status
from pipeline.location.frame import frame_of
from pipeline.location.lesions import find_lesions, study_score
from pipeline.location.place import locate
from pipeline.location.records import Lesion, Location, Quadrant, View
from pipeline.records import Point

_BREASTS = {"L": "Left breast", "R": "Right breast"}


@dataclass(frozen=True)
class StudyFindings:
    """`image` is a place in the list that `study_findings` was given, and `cluster` one in `Findings.clusters`."""

    views: dict[int, View]  # of the images that were analyzed
    lesions: tuple[Lesion, ...]
    score: float | None  # 0 to 1, to sort by; no probability of cancer. None if no image was analyzed

    def lesion_of(self, image: int, cluster: int) -> Lesion | None:
        """None for a cluster that is no mark."""
        return self._lesions_by_mark.get((image, cluster))

    def location_of(self, image: int, cluster: int) -> Location | None:
        """That of a mark's lesion, or what its own view tells of a cluster that is no mark."""
        if lesion := self.lesion_of(image, cluster):
            return lesion.location
        view = self.views[image]
        frame = frame_of(view)
        return locate([(frame, view.findings.clusters[cluster].center)], view.side) if frame else None

    def nipple_of(self, image: int) -> Point | None:
        line = self.nipple_line(image)
        return line[0] if line else None

    def nipple_line(self, image: int) -> tuple[Point, Point] | None:
        """From the nipple to the muscle or the chest wall, in the stored image."""
        frame = frame_of(self.views[image]) if image in self.views else None
        return frame.line if frame else None

    def sentence(self, lesion: Lesion) -> str:
        """As a radiologist would dictate it. ASCII, which every DICOM character set includes."""
        best = lesion.marks[0].cluster
        projections = {self.views[mark.image].projection for mark in lesion.marks} - {""}
        seen = "both views" if len(projections) > 1 else f"the {min(projections, default='one')} view only"
        size = f"{len(best.calcifications)} calcifications over {max(1, round(best.extent_mm))} mm"
        return f"{place_in_words(lesion.side, lesion.location)}: {size}, seen in {seen}."

    @cached_property
    def _lesions_by_mark(self) -> dict[tuple[int, int], Lesion]:
        return {(mark.image, mark.number): lesion for lesion in self.lesions for mark in lesion.marks}


def study_findings(images: Iterable[tuple[Dataset, Outcome]]) -> StudyFindings:
    """`images` are one patient's and one study's, analyzed or not. Their order changes no lesion's number."""
    ordered = sorted(enumerate(images), key=lambda each: text(each[1][0], "SOPInstanceUID"))
    views = {image: view for image, (header, outcome) in ordered if (view := _view(header, outcome))}
    return StudyFindings(views, find_lesions(views), study_score(views))


def place_in_words(side: str, location: Location | None) -> str:
    """Such as "Left breast, upper outer quadrant, 2 o'clock, middle third, 46 mm from the nipple"."""
    breast = _BREASTS.get(side, "Breast of unknown side")
    if location is None:
        return f"{breast}, not located, as the nipple was not found"
    region = "central region" if location.quadrant is Quadrant.CENTRAL else f"{location.quadrant} quadrant"
    parts = [
        breast,
        location.quadrant and region,
        location.half and f"{location.half} half",
        location.clock and f"{location.clock} o'clock",
        f"{location.depth} third",
        f"{location.from_nipple_mm:.0f} mm from the nipple",
    ]
    return ", ".join(part for part in parts if part)


def _view(header: Dataset, outcome: Outcome) -> View | None:
    if outcome.status != Status.ANALYZED or not outcome.findings or not outcome.spacing_mm:
        return None
    side, orientation = side_of(header), tuple(texts(header, "PatientOrientation"))
    return View(
        findings=outcome.findings,
        spacing_mm=outcome.spacing_mm,
        side=side if side in _BREASTS else "",
        projection=view_of(header),
        orientation=orientation if len(orientation) == 2 else (),
        angle_deg=number(header, "PositionerPrimaryAngle"),
        is_whole=not {"M", "S"} & set(modifiers_of(header)),
    )
