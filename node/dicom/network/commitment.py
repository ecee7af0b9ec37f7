"""The messages of storage commitment (PS3.4 J.3)."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydicom import Dataset
from pynetdicom import evt

from node.dicom.encoding import dataset_of
from node.dicom.network.statuses import SUCCESS

_INVALID_ARGUMENT = 0x0115


@dataclass(frozen=True, kw_only=True)
class CommitmentReport:
    peer: str  # its AE title
    transaction_uid: str
    safe: set[str]  # SOP Instance UIDs
    lost: dict[str, int]  # each with its Failure Reason


OnReport = Callable[[CommitmentReport], bool]  # returns whether such a report was asked for


def commitment_request(transaction_uid: str, instances: Iterable[tuple[str, str]]) -> Dataset:
    """From pairs of a SOP Class UID and a SOP Instance UID."""
    references = [
        {"ReferencedSOPClassUID": sop_class, "ReferencedSOPInstanceUID": instance}
        for sop_class, instance in instances
    ]
    return dataset_of({"TransactionUID": transaction_uid, "ReferencedSOPSequence": references})


def answer_report(event: evt.Event, on_report: OnReport) -> tuple[int, None]:
    """Handles an N-EVENT-REPORT, on whichever association it comes."""
    information = event.event_information
    report = CommitmentReport(
        peer=event.assoc.remote["ae_title"],
        transaction_uid=str(information.TransactionUID),
        safe={item.ReferencedSOPInstanceUID for item in information.get("ReferencedSOPSequence", [])},
        lost={
            item.ReferencedSOPInstanceUID: item.get("FailureReason") or 0
            for item in information.get("FailedSOPSequence", [])
        },
    )
    return SUCCESS if on_report(report) else _INVALID_ARGUMENT, None
