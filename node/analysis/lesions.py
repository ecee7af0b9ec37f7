"""A study's lesions, their places and its score, as the reports, the console and `analyze` all give them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pydicom import Dataset

from node.analysis.outcome import Outcome
from node.dicom.kinds import is_close_up, is_partial
from node.dicom.values import number, text, texts
from node.dicom.views import modifiers_of, side_of, view_of
from node.records import Status
from pipeline.location.lesions import find_lesions, study_score
from pipeline.location.place import locate
from pipeline.location.records import Lesion, Location, Quadrant, View
from pipeline.location.sightings import MeasuredView
from pipeline.records import Point

_BREASTS = {"L": "Left breast", "R": "Right breast"}
_DISPLACING = {"RL", "RM", "RI", "RS", "TAN"}  # view modifiers that move a lesion against the nipple
_OF_AN_EDGE = {"AT", "AX", "CV", "IMF"}  # and those that show only an edge of the breast


@dataclass(frozen=True)
class StudyFindings:
    """`image` is a place in the list that `study_findings` was given, and `cluster` one in `Findings.clusters`."""

    views: dict[int, MeasuredView]  # of the images that were analyzed
    lesions: tuple[Lesion, ...]
    score: float | None  # 0 to 1, to sort by; no probability of cancer. None if no image was analyzed

    def lesion_of(self, image: int, cluster: int) -> Lesion | None:
        """None for a cluster that is no mark."""
        return self._lesions_by_mark.get((image, cluster))

    def location_of(self, image: int, cluster: int) -> Location | None:
        """That of a mark's lesion, or what its own view tells of a cluster that is no mark."""
        if lesion := self.lesion_of(image, cluster):
            return lesion.location
        view, frame = self.views[image].view, self.views[image].frame
        return locate([(frame, view.findings.clusters[cluster].center)], view.side) if frame else None

    def nipple_of(self, image: int) -> Point | None:
        line = self.nipple_line(image)
        return line[0] if line else None

    def nipple_line(self, image: int) -> tuple[Point, Point] | None:
        """From the nipple to the muscle or the chest wall, in the stored image."""
        frame = self.views[image].frame if image in self.views else None
        return frame.line if frame else None

    def sentence(self, lesion: Lesion) -> str:
        """As a radiologist would dictate it. ASCII, which every DICOM character set includes."""
        best = lesion.marks[0].cluster
        size = f"{len(best.calcifications)} calcifications over {max(1, round(best.extent_mm))} mm"
        breast = _BREASTS.get(lesion.side, "Breast of unknown side")
        return f"{breast}, {self._place(lesion)}: {size}, {self._seen_in(lesion)}."

    def _place(self, lesion: Lesion) -> str:
        if lesion.location:
            return _in_words(lesion.location)
        if self._is_adrift(lesion):
            return "not located, as only a partial or displaced view shows it"
        return "not located, as the nipple was not found"

    def _seen_in(self, lesion: Lesion) -> str:
        """To say "only" takes another view that was searched whole, and has no mark that may be the same thing."""
        projections = self._projections(lesion)
        if projections == {"CC", "MLO"}:
            return "seen in both views"
        *first, last = sorted(projections)
        if "" in projections:
            return "seen in one image" if len(lesion.marks) == 1 else f"seen in {len(lesion.marks)} images"
        seen = f"seen in the {', '.join(first)} and {last} views" if first else f"seen in the {last} view"
        if any(self._may_be_one(lesion, other) for other in self.lesions):
            return f"{seen}, and not matched with the other marks of this breast"
        if first:
            return seen
        if any(self._is_second_look(lesion, each.view) for each in self.views.values()):
            return f"{seen} only"
        return f"{seen}; no other view of this breast was searched whole"

    def _is_second_look(self, lesion: Lesion, view: View) -> bool:
        is_other = bool(view.projection) and view.projection not in self._projections(lesion)
        is_searched = view.is_whole and not view.findings.unsearched
        return bool(lesion.side) and view.side == lesion.side and is_other and is_searched

    def _is_adrift(self, lesion: Lesion) -> bool:
        return not any(self.views[mark.image].view.is_whole for mark in lesion.marks)

    def _may_be_one(self, lesion: Lesion, other: Lesion) -> bool:
        if other is lesion or not lesion.side or other.side != lesion.side:
            return False
        is_elsewhere = {mark.image for mark in lesion.marks}.isdisjoint(mark.image for mark in other.marks)
        is_across = self._projections(lesion).isdisjoint(self._projections(other))
        return is_elsewhere and (is_across or self._is_adrift(lesion) or self._is_adrift(other))

    def _projections(self, lesion: Lesion) -> set[str]:
        return {self.views[mark.image].view.projection for mark in lesion.marks}

    @cached_property
    def _lesions_by_mark(self) -> dict[tuple[int, int], Lesion]:
        return {(mark.image, mark.number): lesion for lesion in self.lesions for mark in lesion.marks}


def study_findings(images: Iterable[tuple[Dataset, Outcome]]) -> StudyFindings:
    """`images` are one patient's and one study's, analyzed or not. Their order changes no lesion's number."""
    ordered = sorted(enumerate(images), key=lambda each: text(each[1][0], "SOPInstanceUID"))
    views = {image: view for image, (header, outcome) in ordered if (view := _view(header, outcome))}
    measured = {image: MeasuredView(view) for image, view in views.items()}
    return StudyFindings(measured, find_lesions(measured), study_score(views.values()))


def _in_words(location: Location) -> str:
    """Such as "upper outer quadrant, 2 o'clock, middle third, 46 mm from the nipple"."""
    region = "central region" if location.quadrant is Quadrant.CENTRAL else f"{location.quadrant} quadrant"
    parts = [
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
    side, modifiers = side_of(header), set(modifiers_of(header))
    return View(
        findings=outcome.findings,
        spacing_mm=outcome.spacing_mm,
        side=side if side in _BREASTS else "",
        projection=view_of(header),
        orientation=tuple(texts(header, "PatientOrientation")),
        angle_deg=number(header, "PositionerPrimaryAngle"),
        is_whole=not (is_partial(header) or modifiers & (_DISPLACING | _OF_AN_EDGE)),
        is_aimed=is_close_up(header) or bool(modifiers & _DISPLACING),
    )
