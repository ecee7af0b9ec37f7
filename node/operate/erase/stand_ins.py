"""Keeps the place of an erased view in another patient's study, whose reports could read as clear without it.

A stand-in is the view's emptied row, set aside in that study, with a header that names nobody.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from io import BytesIO

from pydicom.datadict import dictionary_VR
from pydicom.uid import generate_uid

from node.analysis.identity import identify
from node.analysis.labels import are_strangers
from node.analysis.outcome import Outcome
from node.dicom.header import read_header
from node.dicom.patient import PATIENT_AND_STUDY
from node.dicom.views import DESCRIPTIONS, side_of, view_of
from node.flow.correct.patients import labels_of
from node.records import ReasonKind, Status
from node.state.database.dossier import Dossier, View
from node.state.database.tables import analyses, headers, images
from node.state.database.transaction import Transaction

# What is left of the kept header says what kind of image it was, as reports list only mammograms.
_DROPPED = {
    *PATIENT_AND_STUDY,
    *DESCRIPTIONS,
    *("ContentDate", "ContentTime", "AcquisitionTime", "IrradiationEventUID", "SourceImageSequence"),
} - {"StudyInstanceUID"}


@dataclass(frozen=True, kw_only=True)
class StandIn:
    view: View
    study_id: int  # the other patient's

    @property
    def keeps_its_uid(self) -> bool:
        """If it may be the other patient's image, a copy with her ID can still take its place."""
        return self.view.is_current


def stand_ins_for(dossier: Dossier, erased: Collection[int]) -> Iterator[StandIn]:
    owners = [v for v in dossier.views if v.is_current and not v.set_aside_at and v.id not in erased]
    for view in (each for each in dossier.views if each.id in erased and each.header and not each.rejection):
        if owner := next((each for each in owners if _is_listed_beside(view, each)), None):
            yield StandIn(view=view, study_id=owner.study_id)


def _is_listed_beside(view: View, owner: View) -> bool:
    if view.is_current:
        return bool(view.set_aside_at) and not are_strangers(labels_of(view), labels_of(owner))
    return view.reason_kind is ReasonKind.CONFLICT and view.study_id == owner.study_id


def put_in_place(transaction: Transaction, stand_in: StandIn) -> None:
    """After the view's rows were emptied."""
    view = stand_in.view
    header = read_header(BytesIO(view.header or b""))
    told = {"ImageLaterality": side_of(header), "ViewPosition": view_of(header), "BodyPartExamined": "BREAST"}
    if not stand_in.keeps_its_uid:
        told |= {keyword: generate_uid(prefix=None) for keyword in ("SOPInstanceUID", "SeriesInstanceUID")}
    for keyword in _DROPPED:
        header.pop(keyword, None)
    for keyword, value in told.items():  # a description may have been all that told these
        header.add_new(keyword, dictionary_VR(keyword), value)
    identity = identify(header)
    transaction.insert(headers, image_id=view.id, header=identity.header)
    transaction.update(
        images,
        view.id,
        study_id=stand_in.study_id,
        set_aside_at=transaction.now,
        is_current=True,
        is_mammogram=True,
        **{name: getattr(identity, name) for name in ("sop_instance_uid", "side", "view")},
    )
    unanalyzed = Outcome(status=Status.SKIPPED, reason="It was erased")
    transaction.update(analyses, view.analysis_id, outcome=unanalyzed.model_dump_json())
