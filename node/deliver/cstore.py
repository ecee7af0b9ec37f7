"""Delivery by C-STORE."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO

from pydicom import dcmread
from pydicom.uid import UID

from node.deliver.channel import Answer, Send, answer_to
from node.network.association import PeerError, accepts, associate, status_code
from node.settings.peers import Destination

_SLOW_LINK_BYTES_PER_SECOND = 1e6


@contextmanager
def cstore_channel(calling_ae: str, destination: Destination, classes: Iterable[str]) -> Iterator[Send]:
    with associate(calling_ae, destination, classes) as association:

        def send(sop_class: str, data: bytes) -> Answer:
            if not accepts(association, sop_class):
                return Answer(False, f"The destination does not accept {UID(sop_class).name}")
            # pynetdicom starts this clock before it sends, so a large object needs time to travel too.
            association.dimse_timeout = destination.timeout_seconds + len(data) / _SLOW_LINK_BYTES_PER_SECOND
            try:
                return answer_to(status_code(association.send_c_store(dcmread(BytesIO(data)))))
            except RuntimeError:  # pynetdicom's word for an association that has ended
                raise PeerError("The peer broke off") from None

        yield send
