"""An image goes wherever any of its copies was routed, whichever of them came first and whichever stands."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select

from node.flow.correct.recall import may_have
from node.records import Via
from node.state.database.rows import DELIVERY_ROWS, Delivery, Job, load
from node.state.database.tables import images, jobs, results
from node.state.database.transaction import Transaction

_ROUTE = (
    select(*jobs.c["destinations", "allowed", "priority"], *images.c["study_id", "via"])
    .join_from(jobs, images)
    .where(images.c.id == bindparam("id"))
)
_COPIES = images.c.sop_instance_uid == bindparam("uid")
_ROUTES_OF_COPIES = select(jobs.c.destinations).join_from(images, jobs).where(_COPIES)
_DELIVERIES_OF_COPIES = DELIVERY_ROWS.join(images, images.c.id == results.c.image_id).where(
    _COPIES, results.c.study_id == images.c.study_id
)


@dataclass(frozen=True, kw_only=True)
class Prospect:
    """What must be known of an image's results before it has been compared with its other copies."""

    destinations: set[str]  # that they may go to
    replaces: bool  # a destination may have earlier ones


def prospect_of(connection: Connection, job: Job) -> Prospect:
    if not job.sop_instance_uid:
        return Prospect(destinations=set(job.destinations), replaces=False)
    uid = {"uid": job.sop_instance_uid}
    earlier = load(connection, Delivery, _DELIVERIES_OF_COPIES, uid)
    return Prospect(
        destinations=set().union(*connection.scalars(_ROUTES_OF_COPIES, uid)),
        # A correction cancels what still waits of another copy. After a re-analysis it still goes out.
        replaces=any(may_have(each, waits=each.image_id == job.image_id) for each in earlier),
    )


def hand_on_route(transaction: Transaction, *, from_id: int, to_id: int) -> None:
    """To the copy that stands, from a duplicate or from the copy that it replaces."""
    theirs, ours = (transaction.execute(_ROUTE, {"id": number}).one() for number in (from_id, to_id))
    if theirs.via == Via.PULL and not theirs.destinations:
        return  # that no rule confines it is no wish to have it sent
    is_confined = ours.allowed is not None and theirs.allowed is not None
    allowed = _union(ours.allowed, theirs.allowed) if is_confined else None
    destinations = _union(ours.destinations, theirs.destinations)
    if (destinations, allowed) != (ours.destinations, ours.allowed):
        route = {"destinations": destinations, "allowed": allowed}
        transaction.update(jobs, to_id, priority=min(ours.priority, theirs.priority), **route)
        transaction.audit("image.routed", study_id=ours.study_id, image_id=to_id, by=from_id, **route)


def _union(ours: list[str], theirs: list[str]) -> list[str]:
    return list(dict.fromkeys([*ours, *theirs]))
