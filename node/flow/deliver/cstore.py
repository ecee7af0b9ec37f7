"""Delivery by C-STORE."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from pydicom.uid import UID

from node.dicom.network.association import PeerError, associate
from node.flow.deliver.channel import Answer, NotNowError, Send, answer_to
from node.settings.peers import Destination


@contextmanager
def cstore_channel(calling_ae: str, destination: Destination, classes: Iterable[str]) -> Iterator[Send]:
    with associate(calling_ae, destination, classes) as association:

        def send(sop_class: str, data: bytes) -> Answer:
            if not association.accepts(sop_class):
                return Answer(False, f"The destination does not accept {UID(sop_class).name}")
            try:
                return answer_to(association.store(data))
            except PeerError as error:
                raise NotNowError(str(error)) from None

        yield send
