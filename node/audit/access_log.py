"""Puts on record who looked at patients' data. It is written first: what cannot be recorded is not shown."""

import logging
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from node.audit.criteria import Criteria, identified_by, studies_identified
from node.audit.queries import Query, Record
from node.errors import NodeError
from node.state.database.base import Database, outage_cause
from node.state.database.transaction import Transaction

log = logging.getLogger("mammonode")


class UnloggedAccessError(NodeError):
    """The database is full, out of reach, or open to this user for reading alone."""


def record_search(
    database: Database, actor: str, what: str, criteria: Criteria, shown: Iterable[int] = ()
) -> None:
    _record_look(database, actor, "records.searched", criteria, shown, what=what)


def stream_search(
    database: Database,
    actor: str,
    kind: type[Query[Record]],
    criteria: Criteria,
    *,
    most: int | None = None,
    is_export: bool = True,
) -> Iterator[Record]:
    """The newest `most` rows, or all. Their studies are on record by the time this returns; the rows follow."""
    with database.read() as connection:  # one view, so that no study arrives in between and goes unlogged
        query = kind(connection, criteria)
        first_page = query.first_page(connection)
        rows = (query.rows().limit(most) if most else query.rows().order_by(None)).subquery()
        counts = select(rows.c.study_id, func.count()).group_by(rows.c.study_id)
        shown, total = array("q"), 0
        for study_id, count in connection.execute(counts.execution_options(yield_per=5000)):
            shown.extend([study_id] if study_id else [])
            total += count
    action = "records.exported" if is_export else "records.searched"
    _record_look(database, actor, action, criteria, shown, what=kind.subject, rows=total)
    return islice(query.stream(database, first_page), most)


def record_view(database: Database, actor: str, study_id: int) -> None:
    with _logging(database, actor) as transaction:
        transaction.audit("study.viewed", study_id=study_id)


def record_if_possible(database: Database, actor: str, action: str, **detail: Any) -> None:
    """For what shows no patient's data, and whose answer is wanted most when the database is in trouble."""
    try:
        with database.write(actor) as transaction:
            transaction.audit(action, **detail)
    except DBAPIError as error:
        log.warning("The event %s could not be put in the audit log: %s", action, outage_cause(error))


def _record_look(
    database: Database, actor: str, action: str, criteria: Criteria, shown: Iterable[int], **detail: Any
) -> None:
    """A study that was asked for by an identifier was searched for, even if a filter then hid it."""
    with database.read() as connection:
        sought = studies_identified(connection, replace(criteria, text=""))
        sought.update(connection.scalars(identified_by(criteria.text)) if criteria.text else ())
    asked = criteria.given | ({"text": "(given)"} if criteria.text else {})  # it may be a name
    with _logging(database, actor) as transaction:
        transaction.audit_across(action, chain(shown, sought), **detail, criteria=asked)


@contextmanager
def _logging(database: Database, actor: str) -> Iterator[Transaction]:
    try:
        with database.write(actor) as transaction:
            yield transaction
    except DBAPIError as error:
        why = f"the audit log cannot be written: {outage_cause(error)}"
        raise UnloggedAccessError(f"Every look at patients' data is logged, and {why}") from None
