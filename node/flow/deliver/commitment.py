"""Storage commitment, as a requester (PS3.4 J.3). What the archive will not vouch for is sent again."""

import threading
from datetime import datetime, timedelta
from typing import Any

from pydicom import Dataset
from pydicom.uid import generate_uid
from pynetdicom import evt

from node.dicom.network.association import PeerError, accepts, associate, status_code
from node.records import Commitment, DeliveryStatus
from node.settings.model import Settings
from node.settings.peers import Destination
from node.state.database.base import Database
from node.state.database.rows import DELIVERY_ROWS, Delivery, load
from node.state.database.states import audit_delivery, move_delivery
from node.state.database.tables import deliveries
from node.state.database.transaction import utc_now

COMMITMENT_CLASS, _WELL_KNOWN_INSTANCE = "1.2.840.10008.1.20.1", "1.2.840.10008.1.20.1.1"
ASK_AGAIN_AFTER = timedelta(minutes=10)
_SUCCESS, _INVALID_ARGUMENT = 0x0000, 0x0115


def request_commitment(settings: Settings, database: Database, destination: Destination) -> None:
    with database.read() as connection:
        due = load(connection, Delivery, _unanswered(destination, utc_now()))
    if not due:
        return
    request = Dataset()
    request.TransactionUID = generate_uid(None)
    request.ReferencedSOPSequence = [_reference(delivery) for delivery in due]
    answered = threading.Event()

    def on_report(event: evt.Event) -> tuple[int, None]:
        return record_commitment(settings, database, event)

    def on_sent(event: evt.Event) -> None:
        if type(event.message).__name__ == "N_EVENT_REPORT_RSP":
            answered.set()

    handlers = [(evt.EVT_N_EVENT_REPORT, on_report), (evt.EVT_DIMSE_SENT, on_sent)]
    with associate(settings.dicom.ae_title, destination, [COMMITMENT_CLASS], handlers) as association:
        with database.write() as transaction:  # first, as the answer may overtake the acknowledgement
            for delivery in due:
                uid = str(request.TransactionUID)
                transaction.update(
                    deliveries, delivery.id, commitment_uid=uid, commitment_asked_at=transaction.now
                )
                if delivery.commitment_uid is None:
                    audit_delivery(transaction, delivery, "commitment.requested", uid)
        if not accepts(association, COMMITMENT_CLASS):
            raise PeerError("The destination does not offer storage commitment")
        status, _ = association.send_n_action(request, 1, COMMITMENT_CLASS, _WELL_KNOWN_INSTANCE)
        if code := status_code(status):
            raise PeerError(f"The destination refused storage commitment with 0x{code:04X}")
        answered.wait(0.5)  # some archives answer on this association, if it is still there


def record_commitment(settings: Settings, database: Database, event: evt.Event) -> tuple[int, None]:
    """Handles the archive's N-EVENT-REPORT, on whichever association it comes."""
    report, peer = event.event_information, event.assoc.remote["ae_title"]
    safe = {item.ReferencedSOPInstanceUID for item in report.get("ReferencedSOPSequence", [])}
    lost = {
        item.ReferencedSOPInstanceUID: item.get("FailureReason")
        for item in report.get("FailedSOPSequence", [])
    }
    archives = [destination.name for destination in settings.destinations if destination.ae_title == peer]
    with database.write(f"destination:{peer}") as transaction:
        asked = load(
            transaction.connection,
            Delivery,
            DELIVERY_ROWS.where(deliveries.c.commitment_uid == str(report.TransactionUID)),
        )
        asked = [delivery for delivery in asked if delivery.destination in archives]
        for delivery in (each for each in asked if each.commitment == Commitment.AWAITED):
            if delivery.sop_instance_uid in lost:
                answer = f"Storage commitment failed with 0x{lost[delivery.sop_instance_uid] or 0:04X}"
                move_delivery(transaction, delivery, DeliveryStatus.REFUSED, answer, commitment=None)
            elif delivery.sop_instance_uid in safe:
                transaction.update(deliveries, delivery.id, commitment=Commitment.COMMITTED)
                audit_delivery(transaction, delivery, "commitment.confirmed", str(report.TransactionUID))
    return _SUCCESS if asked else _INVALID_ARGUMENT, None


def _unanswered(destination: Destination, now: datetime) -> Any:
    asked_at = deliveries.c.commitment_asked_at
    return DELIVERY_ROWS.where(
        deliveries.c.commitment == Commitment.AWAITED,
        deliveries.c.destination == destination.name,
        asked_at.is_(None) | (asked_at < now - ASK_AGAIN_AFTER),
    ).limit(500)


def _reference(delivery: Delivery) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = (
        delivery.sop_class_uid,
        delivery.sop_instance_uid,
    )
    return item
