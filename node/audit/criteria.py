"""What a search asks for, and the conditions that follow from it."""

import re
import unicodedata
from dataclasses import dataclass, field, fields
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Connection, Select, func, or_, select, union

from node.audit.period import Period
from node.records import Status
from node.state.database.names import spellings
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
    partly_searched: bool = False
    # Of events
    action: str = ""
    actor: str = ""  # such as user:bea, or the name alone

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) is str:
                object.__setattr__(self, name, as_meant(value))

    @property
    def given(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name))}

    @property
    def identifiers(self) -> "Criteria":
        """Without the filters."""
        names = ("text", "accession", "patient", "uid", "study_id")
        return Criteria(**{name: getattr(self, name) for name in names})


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


def studies_identified(connection: Connection, criteria: Criteria) -> set[int]:
    """Those that meet every identifier that is given, whatever the filters. Empty if none is given."""
    sets = studies_meant(connection, criteria)
    meeting = select(studies.c.id).where(*(studies.c.id.in_(each) for each in sets))
    return set(connection.scalars(meeting)) if sets else set()


def identified_by(text: str) -> CompoundSelect[Any]:
    return union(_labelled("accession_number", text), _labelled("patient_id", text), *_holding_uid(text))


def _labelled(name: str, value: str) -> Select[Any]:
    table = studies.alias()
    return select(table.c.id).where(has_label(table.c[name], value))


def has_label(column: ColumnElement[str], value: str) -> ColumnElement[bool]:
    """In any case. SQLite changes the case of ASCII alone, so it is given the value in both."""
    return func.upper(column).in_([func.upper(form) for form in (value, value.lower(), value.upper())])


def _holding_uid(uid: str) -> list[Select[Any]]:
    study, image, result = studies.alias(), images.alias(), results.alias()
    return [
        select(study.c.id).where(study.c.study_uid == uid),
        select(image.c.study_id).where(image.c.series_uid == uid),
        select(image.c.study_id).where(image.c.sop_instance_uid == uid),
        select(result.c.study_id).where(result.c.sop_instance_uid == uid),
    ]


def _named(connection: Connection, text: str) -> list[int]:
    """The newest studies whose patient's name holds every word, in any spelling."""
    words = [forms for word in re.split(r"[\s^=,-]", text) if all(forms := spellings(word))]
    conditions = [or_(*map(studies.c.name_key.contains, forms)) for forms in words[:_MAX_NAME_WORDS]]
    query = select(studies.c.id).where(*conditions).order_by(studies.c.id.desc()).limit(MAX_NAME_MATCHES)
    return list(connection.scalars(query)) if words else []
