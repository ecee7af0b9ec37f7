"""Puts on record who looked at patients' data. It is written first: what cannot be recorded is not shown."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy.exc import DBAPIError

from node.audit.criteria import Criteria
from node.audit.queries import Query, Record
from node.errors import NodeError
from node.state.database.base import Database, outage_cause


class UnloggedAccessError(NodeError):
    """The database is full, out of reach, or open to this user for reading alone."""


def record_search(
    database: Database, actor: str, what: str, criteria: Criteria, shown: Iterable[int] = ()
) -> None:
    asked = criteria.given | ({"text": "(given)"} if criteria.text else {})  # it may be a name
    _record(database, actor, "records.searched", what=what, criteria=asked, studies=sorted(set(shown)))


def stream_search(
    database: Database, actor: str, kind: type[Query[Record]], criteria: Criteria
) -> Iterator[Record]:
    """The search is on record by the time this returns; the rows follow as they are read."""
    record_search(database, actor, kind.subject, criteria)
    with database.read() as connection:
        return kind(connection, criteria).stream(database)


def record_view(database: Database, actor: str, study_id: int) -> None:
    _record(database, actor, "study.viewed", study_id=study_id)


def _record(database: Database, actor: str, action: str, **detail: Any) -> None:
    try:
        with database.write(actor) as transaction:
            transaction.audit(action, **detail)
    except DBAPIError as error:
        why = f"the audit log cannot be written: {outage_cause(error)}"
        raise UnloggedAccessError(f"Every look at patients' data is logged, and {why}") from None
