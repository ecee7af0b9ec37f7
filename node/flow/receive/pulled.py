"""What changes for an image that came because an operator pulled its study."""

from dataclasses import replace

from sqlalchemy import bindparam, select

from node.flow.receive.routing import Route
from node.records import Priority, Via
from node.state.database.tables import pulls
from node.state.database.transaction import Transaction

_PULLED = select(pulls).where(
    pulls.c.study_uid == bindparam("study_uid"), pulls.c.expires_at > bindparam("now")
)


def route_if_pulled(
    transaction: Transaction, study_uid: str, sender: str, via: Via, route: Route
) -> tuple[Via, Route]:
    """It waits behind today's patients, and an exam that was read long ago gets no new marks unasked.

    An archive may send under another title than it answers to, so the first to send is taken for it.
    """
    pull = transaction.execute(_PULLED, {"study_uid": study_uid, "now": transaction.now}).first()
    if pull is None or via != Via.C_STORE or pull.sender not in (None, sender):
        return via, route
    transaction.update(pulls, study_uid, sender=sender)
    destinations = route.destinations if pull.sends_results else ()
    return Via.PULL, replace(route, priority=Priority.LOW, destinations=destinations)
