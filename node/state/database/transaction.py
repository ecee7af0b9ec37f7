"""One change of state, with its audit rows."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Table, insert, update

from node.state.database.event_studies import blocks_of
from node.state.database.wakeups import Topic

_RUNS_IN_EVENT = 1500  # keeps a detail within what a spreadsheet's cell holds


def utc_now() -> datetime:
    return datetime.now(UTC)


class Transaction:
    def __init__(self, connection: Connection, actor: str) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.actor = actor
        self.now = utc_now()
        self.events: list[dict[str, Any]] = []
        self.topics: set[Topic] = set()

    def audit(
        self, action: str, *, study_id: int | None = None, image_id: int | None = None, **detail: Any
    ) -> None:
        """Adds an event that is committed with the change, or not at all."""
        actor = self.actor.encode("unicode_escape").decode() if not self.actor.isprintable() else self.actor
        self.events.append(
            {
                "at": self.now,
                "actor": actor,
                "action": action,
                "study_id": study_id,
                "image_id": image_id,
                "detail": json.dumps(detail, default=str),
            }
        )

    def audit_across(self, action: str, study_ids: Iterable[int], **detail: Any) -> None:
        """For a look at many studies. A search of the log for any of them finds it."""
        runs = _runs(study_ids)
        for start in range(0, len(runs) or 1, _RUNS_IN_EVENT):
            part = runs[start : start + _RUNS_IN_EVENT]
            listed = [first if first == last else f"{first}-{last}" for first, last in part]
            self.audit(action, **detail, studies=listed)
            self.events[-1]["blocks"] = blocks_of(n for first, last in part for n in range(first, last + 1))

    def wake(self, topic: Topic) -> None:
        """Wakes the step that has new work, once this is committed."""
        self.topics.add(topic)

    def insert(self, table: Table, **values: Any) -> Any:
        """Returns the new row's primary key."""
        values = _with_derived(table, values)
        return self.execute(insert(table), values).inserted_primary_key[0]  # type: ignore[index]

    def update(self, table: Table, key: Any, **values: Any) -> bool:
        """Returns whether there was a row with this primary key."""
        (column,) = table.primary_key
        return self.execute(update(table).where(column == key), _with_derived(table, values)).rowcount > 0

    def put(self, table: Table, key: Any, **values: Any) -> None:
        """Updates or inserts; writers take turns, so nothing comes between the two."""
        if not self.update(table, key, **values):
            (column,) = table.primary_key
            self.insert(table, **{column.name: key}, **values)


def _with_derived(table: Table, values: dict[str, Any]) -> dict[str, Any]:
    derived = table.info.get("derived", ())
    return values | {name: derive(values[source]) for name, derive, source in derived if source in values}


def _runs(numbers: Iterable[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and number <= runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs
