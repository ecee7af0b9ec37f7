"""Puts on record who looked at patients' data. It is written first: what cannot be recorded is not shown."""

from collections.abc import Iterable

from node.audit.criteria import Criteria
from node.database.base import Database


def record_search(
    database: Database, actor: str, what: str, criteria: Criteria, shown: Iterable[int] = ()
) -> None:
    asked = criteria.given | ({"text": "(given)"} if criteria.text else {})  # it may be a name
    with database.write(actor) as transaction:
        transaction.audit("records.searched", what=what, criteria=asked, studies=sorted(set(shown)))


def record_view(database: Database, actor: str, study_id: int) -> None:
    with database.write(actor) as transaction:
        transaction.audit("study.viewed", study_id=study_id)
