"""What a search asks for, and the conditions that follow from it."""

import unicodedata
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import CompoundSelect, Connection, Select, or_, select, union

from node.audit.period import Period
from node.records import Status
from node.state.database.tables import images, results, studies

MAX_NAME_MATCHES = 1000
_MAX_NAME_WORDS = 5


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """All that is given must hold."""

    text: str = ""  # an accession number, a patient ID or a UID; failing those, parts of a name
    accession: str = ""
    patient: str = ""
    uid: str = ""  # of a study, a series, an image or a result
    study_id: int | None = None
    period: Period = field(default_factory=Period)
    # Of images
    sender: str = ""
    status: Status | None = None
    undelivered: bool = False
    # Of events
    action: str = ""
    actor: str = ""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) is str:
                object.__setattr__(self, name, as_meant(value))

    @property
    def given(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name))}


def as_meant(typed: str) -> str:
    """Without the blanks and invisible characters that come along with a pasted value."""
    unseen = ("Cc", "Cs")
    return "".join(each for each in typed[:500] if unicodedata.category(each) not in unseen).strip(
        " \u00a0\u3000\u200b\u200e\u200f\u202a\u202c\ufeff"
    )


def studies_meant(connection: Connection, criteria: Criteria) -> list[Any]:
    """A set of study numbers, as a list or a query, for each identifier that is given."""
    sets: list[Any] = [[criteria.study_id]] if criteria.study_id else []
    if criteria.accession:
        sets.append(_labelled("accession_number", criteria.accession))
    if criteria.patient:
        sets.append(_labelled("patient_id", criteria.patient))
    if criteria.uid:
        sets.append(union(*_holding_uid(criteria.uid)))
    if criteria.text:
        exact = identified_by(criteria.text)
        sets.append(exact if connection.scalar(select(exact.exists())) else _named(connection, criteria.text))
    return sets


def identified_by(text: str) -> CompoundSelect[Any]:
    return union(_labelled("accession_number", text), _labelled("patient_id", text), *_holding_uid(text))


def _labelled(name: str, value: str) -> Select[Any]:
    table = studies.alias()
    return select(table.c.id).where(table.c[name].in_([value, value.upper()]))


def _holding_uid(uid: str) -> list[Select[Any]]:
    study, image, result = studies.alias(), images.alias(), results.alias()
    return [
        select(study.c.id).where(study.c.study_uid == uid),
        select(image.c.study_id).where(image.c.series_uid == uid),
        select(image.c.study_id).where(image.c.sop_instance_uid == uid),
        select(result.c.study_id).where(result.c.sop_instance_uid == uid),
    ]


def _named(connection: Connection, text: str) -> list[int]:
    """The newest studies whose patient's name holds every word. SQLite folds the case of ASCII alone."""
    name = studies.c.patient_name
    holds = name.contains if connection.dialect.name == "sqlite" else name.icontains
    words = text.replace("^", " ").replace(",", " ").split()[:_MAX_NAME_WORDS]
    forms = [{word} if word.isascii() else {word.lower(), word.upper(), word.title()} for word in words]
    conditions = [or_(*(holds(form, autoescape=True) for form in each)) for each in forms]
    query = select(studies.c.id).where(*conditions).order_by(studies.c.id.desc()).limit(MAX_NAME_MATCHES)
    return list(connection.scalars(query)) if words else []
