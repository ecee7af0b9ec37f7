"""Storage commitment, as a requester (PS3.4 J.3). What the archive will not vouch for is sent again."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from pydicom.uid import generate_uid

from node.dicom.network.association import PeerError, associate
from node.dicom.network.commitment import CommitmentReport
from node.dicom.network.services import COMMITMENT
from node.records import Commitment, DeliveryStatus
from node.settings.model import Settings
from node.settings.peers import Destination
from node.state.database.base import Database
from node.state.database.rows import DELIVERY_ROWS, Delivery, load
from node.state.database.states import audit_delivery, move_delivery
from node.state.database.tables import deliveries
from node.state.database.transaction import utc_now

ASK_AGAIN_AFTER = timedelta(minutes=10)


def request_commitment(settings: Settings, database: Database, destination: Destination) -> None:
    with database.read() as connection:
        due = load(connection, Delivery, _unanswered(destination, utc_now()))
    if not due:
        return
    uid = str(generate_uid(None))
    with associate(settings.dicom.ae_title, destination, [COMMITMENT]) as association:
        with database.write() as transaction:  # first, as the answer may overtake the acknowledgement
            for delivery in due:
                transaction.update(
                    deliveries, delivery.id, commitment_uid=uid, commitment_asked_at=transaction.now
                )
                if delivery.commitment_uid is None:
                    audit_delivery(transaction, delivery, "commitment.requested", uid)
        if not association.accepts(COMMITMENT):
            raise PeerError("The destination does not offer storage commitment")
        instances = [(delivery.sop_class_uid, delivery.sop_instance_uid) for delivery in due]
        if code := association.request_commitment(
            uid, instances, partial(record_commitment, settings, database)
        ):
            raise PeerError(f"The destination refused storage commitment with 0x{code:04X}")


def record_commitment(settings: Settings, database: Database, report: CommitmentReport) -> bool:
    """Returns whether this archive was asked for this report."""
    archives = [each.name for each in settings.destinations if each.ae_title == report.peer]
    query = DELIVERY_ROWS.where(deliveries.c.commitment_uid == report.transaction_uid)
    with database.write(f"destination:{report.peer}") as transaction:
        asked = [
            each for each in load(transaction.connection, Delivery, query) if each.destination in archives
        ]
        for delivery in (each for each in asked if each.commitment == Commitment.AWAITED):
            if delivery.sop_instance_uid in report.lost:
                answer = f"Storage commitment failed with 0x{report.lost[delivery.sop_instance_uid]:04X}"
                move_delivery(transaction, delivery, DeliveryStatus.REFUSED, answer, commitment=None)
            elif delivery.sop_instance_uid in report.safe:
                transaction.update(deliveries, delivery.id, commitment=Commitment.COMMITTED)
                audit_delivery(transaction, delivery, "commitment.confirmed", report.transaction_uid)
    return bool(asked)


def _unanswered(destination: Destination, now: datetime) -> Any:
    asked_at = deliveries.c.commitment_asked_at
    return DELIVERY_ROWS.where(
        deliveries.c.commitment == Commitment.AWAITED,
        deliveries.c.destination == destination.name,
        asked_at.is_(None) | (asked_at < now - ASK_AGAIN_AFTER),
    ).limit(500)
