"""Which received objects are one patient's, and which others are near enough to be mentioned."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import product

from pydantic.dataclasses import dataclass
from sqlalchemy import ColumnElement, Connection, select

from node.analysis.labels import Labels, are_strangers, are_two_patients, labels_in
from node.errors import NodeError, NotOnRecordError
from node.flow.correct.patients import claims, labels_of
from node.state.database.dossier import View, load_dossier
from node.state.database.rows import load
from node.state.database.tables import analyses, headers, images, jobs, studies

_OBJECTS = (
    select(images, *studies.c["study_uid", "patient_id", "accession_number"])
    .add_columns(headers.c.header, jobs.c.analysis_id, analyses.c.pixel_sha256)
    .join_from(images, studies)
    .join(jobs, jobs.c.image_id == images.c.id)
    .outerjoin(analyses, analyses.c.id == jobs.c.analysis_id)
    .outerjoin(headers, headers.c.image_id == images.c.id)
    .where(studies.c.erased_at.is_(None), images.c.sha256 != "")
)


@dataclass(frozen=True, kw_only=True)
class ReceivedObject:
    id: int
    study_id: int
    received_at: datetime
    patient_id: str
    accession_number: str
    study_uid: str
    series_uid: str
    sop_instance_uid: str
    is_mammogram: bool
    is_current: bool
    set_aside_at: datetime | None
    file_key: str
    purged_at: datetime | None
    header: bytes | None
    analysis_id: int | None
    pixel_sha256: str | None

    @cached_property
    def labels(self) -> Labels:
        return replace(labels_in(self.header), patient_id=self.patient_id)


@dataclass(frozen=True, kw_only=True)
class Namesake:
    """One of several women who were given the same ID."""

    image_id: int  # by which she is chosen
    names: list[str]
    birth_dates: list[str]
    study_ids: list[int]


class WhichPatientError(NodeError):
    """The ID does not single out one patient."""


class SharedIdError(WhichPatientError):
    """The message names nobody; `namesakes` does."""

    def __init__(self, namesakes: list[Namesake]) -> None:
        numbers = " or ".join(f"{each.image_id} (study {each.study_ids[0]})" for each in namesakes)
        super().__init__(
            f"This ID was given to {len(namesakes)} patients whose names or birth dates differ. "
            f"Say whom to erase by one of her images: {numbers}"
        )
        self.namesakes = namesakes


def objects_of(
    connection: Connection, patient_id: str, issuer: str | None, image_id: int | None
) -> list[ReceivedObject]:
    """Oldest first, and with those that came under another ID."""
    named = _of_one_woman(_under_id(connection, patient_id, issuer), image_id)
    _require_no_doubt(connection, named)
    mislabelled = [*_copies(connection, named), *_in_her_studies(connection, named)]
    _require_judged(set(mislabelled) - set(named))
    return sorted({*named, *mislabelled}, key=lambda each: each.id)


def related_objects(connection: Connection, hers: Sequence[ReceivedObject]) -> dict[ReceivedObject, str]:
    """Those that stay as somebody else's and may yet be hers, each with why. Reads through every analysis."""
    pictures = {each.pixel_sha256 for each in hers} - {None}
    with_her_pixels = connection.scalars(
        select(analyses.c.image_id).where(analyses.c.pixel_sha256.in_(pictures))
    ).all()
    her_ids = _objects(connection, studies.c.patient_id.in_(_values(hers, "patient_id")))
    found = {
        "It may be the same woman": [each for each in her_ids if may_be_hers(each, hers)],
        "It shares a study UID with her": _objects(
            connection, studies.c.study_uid.in_(_values(hers, "study_uid"))
        ),
        "An image has the UID of one of hers": _objects(
            connection, images.c.sop_instance_uid.in_(_values(hers, "sop_instance_uid"))
        ),
        "An image has the pixels of one of hers": _objects(connection, images.c.id.in_(with_her_pixels)),
    }
    numbers = {each.id for each in hers}
    return {each: why for why, objects in found.items() for each in objects if each.id not in numbers}


def may_be_hers(other: ReceivedObject, hers: Collection[ReceivedObject]) -> bool:
    return not all(are_strangers(other.labels, each.labels) for each in hers)


def names_in(objects: Collection[ReceivedObject]) -> list[str]:
    return sorted({each.labels.name for each in objects} - {""})


def birth_dates_in(objects: Collection[ReceivedObject]) -> list[str]:
    return sorted({each.labels.birth_date for each in objects} - {""})


def _objects(connection: Connection, condition: ColumnElement[bool]) -> list[ReceivedObject]:
    return sorted(load(connection, ReceivedObject, _OBJECTS.where(condition)), key=lambda each: each.id)


def _values(objects: Collection[ReceivedObject], name: str) -> set[str]:
    return {getattr(each, name) for each in objects} - {""}


def _under_id(connection: Connection, patient_id: str, issuer: str | None) -> list[ReceivedObject]:
    if not patient_id:
        raise WhichPatientError("Give the patient's ID")
    named = _objects(connection, studies.c.patient_id == patient_id)
    issuers = {each.labels.issuer for each in named} - {""}
    if issuer is None and len(issuers) > 1:
        raise WhichPatientError(f"{len(issuers)} issuers have given out this ID; name the issuer too")
    if issuer is not None:
        meant = {issuer, ""} if issuers == {issuer} else {issuer}
        named = [each for each in named if each.labels.issuer in meant]
    if not named:
        raise NotOnRecordError("No patient on record has this ID" + (" from this issuer" if issuer else ""))
    return named


def _of_one_woman(named: list[ReceivedObject], image_id: int | None) -> list[ReceivedObject]:
    women = _by_woman(named)
    if image_id is None and len(women) > 1:
        raise SharedIdError([_namesake(objects) for objects in women])
    for objects in women:
        if image_id is None or any(each.id == image_id for each in objects):
            return objects
    raise NotOnRecordError(f"Image {image_id} is not that of one patient with this ID")


def _by_woman(named: list[ReceivedObject]) -> list[list[ReceivedObject]]:
    """Of several, what could be either's belongs to neither, unless it lies in a study of only one."""
    standing = {(each.sop_instance_uid, each.pixel_sha256): each for each in named if each.is_current}
    by_labels = defaultdict(list)
    for each in named:  # a copy that was corrected goes by the labels that it has now
        labels = standing.get((each.sop_instance_uid, each.pixel_sha256), each).labels
        by_labels[replace(labels, accession_number="", side="", view="")].append(each)

    def fits(one: Labels, group: Sequence[Labels]) -> bool:
        return not any(are_two_patients(one, each) for each in group)

    groups: list[list[Labels]] = []
    for one in by_labels:
        group = next((each for each in groups if fits(one, each)), None)
        groups.append([one]) if group is None else group.append(one)
    unsure = [one for one in by_labels if sum(fits(one, group) for group in groups) > 1]
    women = [[each for one in group if one not in unsure for each in by_labels[one]] for group in groups]
    studies_of = [{each.study_id for each in objects} for objects in women]
    for each in (each for one in unsure for each in by_labels[one]):
        beside = [objects for objects, ids in zip(women, studies_of, strict=True) if each.study_id in ids]
        if len(beside) == 1:
            beside[0].append(each)
    return [objects for objects in women if objects]


def _namesake(objects: Sequence[ReceivedObject]) -> Namesake:
    return Namesake(
        image_id=objects[0].id,
        names=names_in(objects),
        birth_dates=birth_dates_in(objects),
        study_ids=sorted({each.study_id for each in objects}),
    )


def _require_no_doubt(connection: Connection, named: Sequence[ReceivedObject]) -> None:
    """A guess could erase another woman's image, or keep some of this patient's."""
    numbers = {each.id for each in named}
    for study_id in sorted({each.study_id for each in named}):
        contending = claims(load_dossier(connection, study_id))
        hers = [view for view in contending if view.id in numbers]
        others = [view for view in contending if view.id not in numbers]
        if any(_may_be_one_womans(*pair) for pair in product(hers, others)):
            raise WhichPatientError(
                f"Study {study_id} is held, and it is not clear which of its images are hers; "
                "say whose it is first"
            )


def _may_be_one_womans(one: View, other: View) -> bool:
    """Between two women under one ID the operator has chosen already."""
    is_under_two_ids = one.study_id != other.study_id
    return one.sop_instance_uid == other.sop_instance_uid or (
        is_under_two_ids and not are_strangers(labels_of(one), labels_of(other))
    )


def _require_judged(mislabelled: Collection[ReceivedObject]) -> None:
    """A copy under another ID holds its study only once it has been compared."""
    if unjudged := [each.id for each in mislabelled if each.analysis_id is None]:
        raise WhichPatientError(
            f"Image {min(unjudged)} came under another ID and may be hers; wait for its analysis"
        )


def _copies(connection: Connection, named: Sequence[ReceivedObject]) -> Iterator[ReceivedObject]:
    """Of the images that stand as hers: from before a merge, or filed in another study by mistake."""
    standing = {each.sop_instance_uid: each for each in named if each.is_current}
    for copy in _objects(connection, images.c.sop_instance_uid.in_(standing)):
        original = standing[copy.sop_instance_uid]
        is_her_picture = original.pixel_sha256 and copy.pixel_sha256 == original.pixel_sha256
        is_in_her_study = copy.study_uid in ("", original.study_uid)
        if is_in_her_study or is_her_picture or copy.analysis_id is None or may_be_hers(copy, [original]):
            yield copy


def _in_her_studies(connection: Connection, named: Sequence[ReceivedObject]) -> Iterator[ReceivedObject]:
    """What came with no ID, and what came under another ID in a study that is hers, unless it names a stranger."""
    owned = _values([each for each in named if each.is_current and not each.set_aside_at], "study_uid")
    her_id = named[0].patient_id
    for each in _objects(connection, studies.c.study_uid.in_(_values(named, "study_uid"))):
        has_no_claim = each.study_uid in owned and (each.set_aside_at or not each.is_mammogram)
        if (not each.patient_id or (has_no_claim and each.patient_id != her_id)) and may_be_hers(each, named):
            yield each
