"""The order in which one destination is offered its results. None that failed stands before a new one."""

from collections import Counter
from datetime import timedelta
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Select, func, select, union_all

from node.flow.deliver.backoff import Backoff
from node.records import DeliveryStatus, Priority
from node.state.database.rows import DELIVERY_ROWS, Delivery, load
from node.state.database.tables import deliveries, results
from node.state.database.transaction import utc_now

BATCH = 32
_ROUND_PER_KIND = 500
_FAILURES_PER_KIND = 4  # a few show whether it has changed its mind, however many it has refused
_QUICK_RESENDS = 3  # of a result that the archive takes and then loses; after these, one a day

# Naming each priority lets the index go straight to the attempts.
_IS_PENDING = (deliveries.c.status == DeliveryStatus.PENDING) & deliveries.c.priority.in_(list(Priority))


class Line:
    """Results that have failed are offered in rounds, with a pause after a round in which none was taken."""

    def __init__(self, destination: str) -> None:
        self._ours = DELIVERY_ROWS.where(deliveries.c.destination == destination)
        self.pause = Backoff()
        self._round: dict[int, Delivery] = {}
        self._failures: Counter[str] = Counter()

    def next_batch(self, connection: Connection) -> list[Delivery]:
        new = self._ours.where(_IS_PENDING, deliveries.c.attempts == 0)
        batch = load(
            connection, Delivery, new.order_by(*deliveries.c["priority", "attempts", "id"]).limit(BATCH)
        )
        if not self._round and not self.pause.left:
            self._round = {each.id: each for each in load(connection, Delivery, self._failed())}
            self._failures.clear()
            if self._round:
                self.pause.lengthen()
        return [*batch, *islice(self._round.values(), max(BATCH - len(batch), 1))]

    def is_due(self, delivery: Delivery) -> bool:
        return delivery.id in self._round or (
            delivery.status == DeliveryStatus.PENDING and not delivery.attempts
        )

    def drop(self, delivery: Delivery) -> None:
        self._round.pop(delivery.id, None)

    def note(self, delivery: Delivery, *, taken: bool) -> None:
        if self._round.pop(delivery.id, None) is None:
            if not taken and not self.pause.left:
                self.pause.lengthen()
        elif not taken:
            self._failures[delivery.kind] += 1
            if self._failures[delivery.kind] >= _FAILURES_PER_KIND:
                self._round = {id: each for id, each in self._round.items() if each.kind != delivery.kind}
            if not self._round:  # a slow round must not use up the pause that follows it
                self.pause.start_over()
        else:
            self._failures[delivery.kind] = 0
            if delivery.commitment_uid is None:  # taking again what it has lost is no change of mind
                self.pause.reset()

    def _failed(self) -> Select[Any]:
        """Of each kind, those that were tried longest ago."""
        now, rows = utc_now(), deliveries.c
        rests = (
            rows.commitment_uid.is_not(None)
            & (rows.attempts > _QUICK_RESENDS)
            & rows.changed_at.between(now - timedelta(days=1), now)
        )
        ours = self._ours.with_only_columns(rows.id, rows.changed_at, results.c.kind)
        failed = union_all(
            ours.where(_IS_PENDING, rows.attempts > 0),
            ours.where(rows.status == DeliveryStatus.REFUSED, ~rests),
        ).subquery()
        place = func.row_number().over(
            partition_by=failed.c.kind, order_by=(failed.c.changed_at, failed.c.id)
        )
        ranked = select(failed.c.id, place.label("place")).subquery()
        chosen = DELIVERY_ROWS.join(ranked, ranked.c.id == rows.id).where(ranked.c.place <= _ROUND_PER_KIND)
        return chosen.order_by(ranked.c.place, rows.priority, rows.id)
