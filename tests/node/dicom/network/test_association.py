"""However an association ends, the caller gets a PeerError."""

import pytest
from pydicom.uid import SegmentationStorage

from node.dicom.encoding import dataset_of, encode_file
from node.dicom.network.association import PeerError, associate
from node.dicom.network.services import COMMITMENT, FIND, MOVE, VERIFICATION
from node.settings.peers import Destination
from tests.support.needs import wait_for
from tests.support.peers import Pacs

CLASSES = [VERIFICATION, COMMITMENT, FIND, MOVE, SegmentationStorage]
FILE = encode_file({"SOPClassUID": SegmentationStorage, "SOPInstanceUID": "1.2.3"})
QUERY = dataset_of({"QueryRetrieveLevel": "STUDY"})
REQUESTS = {
    "echo": lambda association: association.echo(),
    "store": lambda association: association.store(FILE),
    "find": lambda association: list(association.find(QUERY)),
    "move": lambda association: association.move(QUERY, "NODE"),
    "commitment": lambda association: association.request_commitment("1.2", [("1.3", "1.4")], bool),
}


@pytest.mark.parametrize("request_", REQUESTS.values(), ids=REQUESTS)
def test_a_peer_that_aborts_before_a_request(request_):
    with Pacs(classes=CLASSES) as pacs, associate("NODE", Destination(**pacs.destination()), CLASSES) as ours:
        (theirs,) = pacs.server.active_associations
        theirs.abort()
        wait_for(lambda: ours._association.is_aborted and not ours._association.is_established)
        with pytest.raises(PeerError, match="broke off"):
            request_(ours)


def test_a_peer_that_aborts_in_place_of_an_answer():
    with Pacs() as pacs, associate("NODE", Destination(**pacs.destination()), CLASSES) as ours:
        assert ours.store(FILE) == 0
        pacs.answer = lambda event: event.assoc.abort() or 0xC000
        with pytest.raises(PeerError, match="broke off"):
            ours.store(FILE)
