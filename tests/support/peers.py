"""A modality, and a PACS whose answers a test decides."""

from contextlib import contextmanager
from io import BytesIO

from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, KeyObjectSelectionDocumentStorage
from pynetdicom import AE, _config, build_context, evt
from pynetdicom.sop_class import Verification

from node.analysis.results.classes import SOP_CLASSES
from node.cli.demo.ports import free_port
from node.dicom.network.entity import MAX_PDU, tune

_NO_DELAY = (evt.EVT_CONN_OPEN, lambda event: tune(event.assoc.dul.socket.socket, 60))


@contextmanager
def modality(port, objects=(), *, calling="MODALITY", called="MAMMONODE", **options):
    """An association that can carry these datasets, and C-ECHO."""
    pairs = {(each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in objects}
    contexts = [build_context(Verification), *(build_context(*pair) for pair in pairs)]
    association = AE(calling).associate(
        "127.0.0.1", port, contexts, ae_title=called, evt_handlers=[_NO_DELAY], **options
    )
    try:
        yield association
    finally:
        association.release()


def send(port, objects, **options):
    """Sends datasets or files on one association, and returns each status; None where none came."""
    objects = [each if isinstance(each, Dataset) else dcmread(each) for each in objects]
    with modality(port, objects, **options) as association:
        return [_store(association, each) for each in objects]


def _store(association, dataset):
    try:
        return association.send_c_store(dataset).get("Status")
    except RuntimeError:  # the association has ended
        return None


class Pacs:
    """`answer(event)` gives the status for each C-STORE; what it takes is in `files`, as sent."""

    def __init__(self, *, classes=None, syntaxes=(ExplicitVRLittleEndian, ImplicitVRLittleEndian), **options):
        self.port, self.files, self.offered, self.server = free_port(), [], [], None
        self.answer = lambda event: 0
        self.options = options
        self.entity = AE("PACS")
        self.entity.maximum_pdu_size = MAX_PDU
        everything = [*SOP_CLASSES.values(), KeyObjectSelectionDocumentStorage]
        for sop_class in {Verification, *(everything if classes is None else classes)}:
            self.entity.add_supported_context(sop_class, list(syntaxes))
        self.handlers = [(evt.EVT_C_STORE, self._store), _NO_DELAY]

    def destination(self, name="pacs", **more):
        return {"name": name, "ae_title": "PACS", "host": "127.0.0.1", "port": self.port, **more}

    def start(self):
        _config.UNRESTRICTED_STORAGE_SERVICE = False  # importing the node's listener turns it on
        address = ("127.0.0.1", self.port)
        self.server = self.entity.start_server(
            address, block=False, evt_handlers=self.handlers, **self.options
        )
        return self

    def stop(self):
        self.entity.shutdown()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def results(self, kind=None, study_uid=None):
        datasets = [dcmread(BytesIO(file)) for file in list(self.files)]
        return [
            each
            for each in datasets
            if (not kind or SOP_CLASSES[kind] == each.SOPClassUID)
            and study_uid in (None, each.StudyInstanceUID)
        ]

    def _store(self, event):
        self.offered.append(file := event.encoded_dataset())
        status = self.answer(event)
        if status == 0 or status >> 12 == 0xB:
            self.files.append(file)
        return status
