"""Asks a destination whether it answers, and which kinds of result it takes. Stores nothing there."""

from dataclasses import dataclass

from node.analysis.results.classes import SOP_CLASSES
from node.dicom.network.association import PeerError, associate
from node.dicom.network.services import COMMITMENT, VERIFICATION
from node.flow.deliver.stow import web_client
from node.records import ResultKind
from node.settings.peers import Destination


@dataclass(frozen=True, kw_only=True)
class Probe:
    answer: str
    accepted: frozenset[ResultKind] | None = None  # STOW-RS cannot tell before it is sent one
    faults: tuple[str, ...] = ()


def probe(calling_ae: str, destination: Destination) -> Probe:
    try:
        return _probe_web(destination) if destination.url else _probe_dicom(calling_ae, destination)
    except PeerError as error:
        return Probe(answer="no answer", faults=(str(error),))


def _probe_dicom(calling_ae: str, destination: Destination) -> Probe:
    faults = []
    with associate(calling_ae, destination, [VERIFICATION, COMMITMENT, *SOP_CLASSES.values()]) as association:
        named = {kind.in_sct for kind in ResultKind} | destination.kinds
        accepted = frozenset(kind for kind in named if association.accepts(SOP_CLASSES[kind]))
        if not association.accepts(VERIFICATION) or association.echo():
            faults.append("It refuses C-ECHO")
        answer = "answers" if faults else "echo succeeded"
        if destination.commitment and not association.accepts(COMMITMENT):
            faults.append("It does not offer storage commitment")
    if refused := destination.kinds - accepted:
        faults.append(f"It refuses {', '.join(sorted(refused))}, which `results` asks for")
    return Probe(answer=answer, accepted=accepted, faults=tuple(faults))


def _probe_web(destination: Destination) -> Probe:
    with web_client(destination) as client:
        status = client.get("studies", params={"StudyInstanceUID": "2.25.0", "limit": 1}).status_code
    # A server that only stores may not know this search.
    reachable = status in {200, 204, 400, 405, 501}
    fault = "It refuses the token" if status in {401, 403} else "It has no DICOMweb service at this address"
    return Probe(answer=f"HTTP {status}", faults=() if reachable else (fault,))
