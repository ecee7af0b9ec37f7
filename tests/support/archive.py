"""A PACS that offers storage commitment."""

from pynetdicom import evt

from node.analysis.results.classes import SOP_CLASSES
from node.dicom.network.services import COMMITMENT
from tests.support.peers import Pacs


class SilentArchive(Pacs):
    """It acknowledges each request, keeps it in `requests`, and never reports."""

    def __init__(self):
        super().__init__(classes=[*SOP_CLASSES.values(), COMMITMENT])
        self.requests, self.on_commitment = [], lambda event: None
        self.handlers.append((evt.EVT_N_ACTION, self._acknowledge))

    def _acknowledge(self, event):
        self.requests.append(event.action_information)
        self.on_commitment(event)
        return 0, None
