"""One change of state, with its audit rows."""

import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Table, insert, update

from node.state.database.wakeups import Topic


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

    def wake(self, topic: Topic) -> None:
        """Wakes the step that has new work, once this is committed."""
        self.topics.add(topic)

    def insert(self, table: Table, **values: Any) -> Any:
        """Returns the new row's primary key."""
        return self.execute(insert(table), values).inserted_primary_key[0]  # type: ignore[index]

    def update(self, table: Table, key: Any, **values: Any) -> bool:
        """Returns whether there was a row with this primary key."""
        (column,) = table.primary_key
        return self.execute(update(table).where(column == key), values).rowcount > 0

    def put(self, table: Table, key: Any, **values: Any) -> None:
        """Updates or inserts; writers take turns, so nothing comes between the two."""
        if not self.update(table, key, **values):
            (column,) = table.primary_key
            self.insert(table, **{column.name: key}, **values)
