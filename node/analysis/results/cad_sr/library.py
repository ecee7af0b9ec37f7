"""The CAD SR's image library (TID 4020), and references to its entries."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from node.analysis.results import concepts
from node.analysis.results.content import (
    CONTAINS,
    HAS_ACQUISITION_CONTEXT,
    HAS_PROPERTIES,
    SELECTED_FROM,
    Item,
    container,
    item,
    measured,
    shape,
    side_and_view,
    worded,
)
from node.analysis.results.source import Source, Study
from node.dicom.patient import valid_date, valid_time
from node.dicom.values import text
from pipeline.records import Outline, Point

_SIDES = {"L": codes.SCT.LeftBreast, "R": codes.SCT.RightBreast, "B": codes.SCT.BothBreasts}
_MOMENTS = {
    "Study": (codes.DCM.StudyDate, codes.DCM.StudyTime),
    "Content": (codes.DCM.ContentDate, codes.DCM.ContentTime),
}


@dataclass(frozen=True)
class Entry:
    """An image, with its place in the library."""

    source: Source
    place: int  # from 0
    nipple: Point | None

    def cited(self, relationship: str) -> Item:
        return {"RelationshipType": relationship, "ReferencedContentItemIdentifier": (1, 2, self.place + 1)}

    def center(self, point: Point) -> Item:
        return shape(
            HAS_PROPERTIES, concepts.CENTER, self.source.coordinates(point), self.cited(SELECTED_FROM)
        )

    def outline(self, name: Code, outline: Outline) -> Item:
        return shape(HAS_PROPERTIES, name, self.source.polyline(outline), self.cited(SELECTED_FROM))


def entries_of(study: Study) -> list[Entry]:
    return [
        Entry(source, place, study.findings.nipple_of(place)) for place, source in enumerate(study.sources)
    ]


def image_library(sources: Sequence[Source]) -> Item:
    return container(CONTAINS, codes.DCM.ImageLibrary, *map(_image, sources))


def _image(source: Source) -> Item:
    context = side_and_view(source, _SIDES)
    names = (codes.DCM.PatientOrientationRow, codes.DCM.PatientOrientationColumn)
    context += [
        worded(HAS_ACQUISITION_CONTEXT, *pair) for pair in zip(names, source.orientation, strict=False)
    ]
    for moment, (date_name, time_name) in _MOMENTS.items():
        if date := valid_date(text(source.header, f"{moment}Date")):
            context.append(item(HAS_ACQUISITION_CONTEXT, "DATE", date_name, Date=date))
        if time := valid_time(text(source.header, f"{moment}Time")):
            context.append(item(HAS_ACQUISITION_CONTEXT, "TIME", time_name, Time=time))
    if spacing := source.outcome.spacing_mm:
        names = (codes.DCM.HorizontalPixelSpacing, codes.DCM.VerticalPixelSpacing)
        for name, mm in zip(names, spacing[::-1], strict=True):
            context.append(measured(HAS_ACQUISITION_CONTEXT, name, mm * 1000, concepts.MICROMETRE))
    return item(CONTAINS, "IMAGE", None, *context, ReferencedSOPSequence=[source.reference])
