"""Delivery by C-STORE."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from node.dicom.network.association import PeerError, accepts, associate, status_code
from node.flow.deliver.channel import Answer, Send, answer_to
from node.settings.peers import Destination

_SLOW_LINK_BYTES_PER_SECOND = 1e6


@contextmanager
def cstore_channel(calling_ae: str, destination: Destination, classes: Iterable[str]) -> Iterator[Send]:
    with associate(calling_ae, destination, classes) as association:

        def send(sop_class: str, data: bytes) -> Answer:
            if not accepts(association, sop_class):
                return Answer(False, f"The destination does not accept {UID(sop_class).name}")
            dataset = dcmread(BytesIO(data))
            if not accepts(association, sop_class, ExplicitVRLittleEndian):
                _make_implicit(dataset)
                dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
            # pynetdicom starts this clock before it sends, so a large object needs time to travel too.
            association.dimse_timeout = destination.timeout_seconds + len(data) / _SLOW_LINK_BYTES_PER_SECOND
            try:
                return answer_to(status_code(association.send_c_store(dataset)))
            except RuntimeError:  # pynetdicom's word for an association that has ended
                raise PeerError("The peer broke off") from None

        yield send


def _make_implicit(dataset: Dataset) -> None:
    """Has pydicom copy each value's bytes. To convert, it would decode them, which can alter a name or an ID."""
    for element in list(dataset.values()):
        if element.VR == "SQ":
            for item in dataset[element.tag].value:
                _make_implicit(item)
    dataset.set_original_encoding(True, True, dataset.original_character_set)
