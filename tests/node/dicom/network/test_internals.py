"""Each thing that the adapter takes from pynetdicom's insides. A failure after an upgrade shows what moved."""

import inspect
import logging
import threading
from contextlib import contextmanager
from io import BytesIO

import pytest
from pydicom import dcmread
from pynetdicom import AE, _config, fsm
from pynetdicom.association import Association
from pynetdicom.dul import DULServiceProvider
from pynetdicom.transport import RequestHandler

from node.cli.demo.ports import free_port
from node.dicom.network import streaming
from node.dicom.network.association import PeerError, associate
from node.dicom.network.listener import listening
from node.dicom.network.receiver import StoreAnswer
from node.settings.model import Dicom
from node.settings.peers import Destination
from tests.support.peers import send
from tests.support.studies import one_view


class Recorder:
    """A receiver that takes everything, and its own session."""

    def __init__(self):
        self.pieces, self.finished = [], []

    def why_refused(self, address):
        return None

    @contextmanager
    def session(self, address):
        yield self

    def rejection(self, calling_ae, called_ae):
        return None

    def start_object(self):
        return self

    def write(self, data):
        self.pieces.append(bytes(data))

    def finish_object(self, sink, sop_class_uid, sop_instance_uid):
        self.finished.append((sink, sop_instance_uid))
        return StoreAnswer(0xB000)

    def record_commitment(self, report):
        return False


def test_an_object_streams_past_pynetdicom_into_the_sink(monkeypatch):
    monkeypatch.setattr(_config, "UNRESTRICTED_STORAGE_SERVICE", True)  # a test's PACS turns it off
    dicom, recorder, image = Dicom(port=free_port()), Recorder(), one_view()
    with listening(dicom, recorder, lambda _, run: threading.Thread(target=run, daemon=True).start()):
        assert send(dicom.port, [image]) == [0xB000]
    assert recorder.finished == [(recorder, image.SOPInstanceUID)]
    assert dcmread(BytesIO(b"".join(recorder.pieces))).PixelData == image.PixelData
    assert max(map(len, recorder.pieces)) <= streaming.BUFFER_BYTES < len(image.PixelData)


def test_the_private_names_are_there():
    association = Association(entity := AE(), "acceptor")
    dul = association.dul
    assert association._accepted_cx == {} and entity._servers == []
    assert dul._recv_pdu.empty() and dul.event_queue.empty() and dul.to_provider_queue.empty()
    assert all(map(callable, (dul._decode_pdu, dul._idle_timer.restart, RequestHandler._create_association)))
    assert "self._read_pdu_data()" in inspect.getsource(DULServiceProvider)


@pytest.mark.parametrize(
    "switch",
    [
        "LOG_HANDLER_LEVEL",
        "LOG_REQUEST_IDENTIFIERS",
        "LOG_RESPONSE_IDENTIFIERS",
        "STORE_SEND_CHUNKED_DATASET",
        "UNRESTRICTED_STORAGE_SERVICE",
    ],
)
def test_the_switches_are_pynetdicoms_own(switch):
    assert f"\n{switch}:" in inspect.getsource(_config)


def test_the_states_and_events_are_named_as_in_the_standard():
    actions = {
        event: fsm.TRANSITION_TABLE[event, streaming._TRANSFERRING]
        for event in (streaming._CONNECTION_CLOSED, streaming._INVALID_PDU)
    }
    assert list(actions.values()) == ["AA-4", "AA-8"]  # PS3.8 table 9-10


def test_its_log_gives_the_cause_of_a_failed_connection_and_goes_no_further():
    seen = []
    (handler := logging.Handler()).emit = seen.append
    logging.getLogger().addHandler(handler)
    nobody = Destination(name="pacs", ae_title="PACS", host="127.0.0.1", port=free_port())
    try:
        with pytest.raises(PeerError, match="Connection refused"), associate("NODE", nobody, ["1.2.3"]):
            pass
    finally:
        logging.getLogger().removeHandler(handler)
    assert [record for record in seen if record.name.startswith("pynetdicom")] == []


def test_an_event_that_comes_after_an_abort_ends_its_thread_quietly(monkeypatch):
    monkeypatch.setattr(threading, "excepthook", (failures := []).append)
    association = Association(AE(), "requestor")
    association.dul.event_queue.put("Evt9")  # data to send, with no association left to send it on
    association.dul.start()
    association.dul.join(10)
    assert not association.dul.is_alive() and association.dul.event_queue.empty()
    assert failures == []
