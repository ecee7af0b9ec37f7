"""STOW-RS, as an origin server (PS3.18 10.5). An object is named as stored only once it is safe."""

import json
from collections.abc import Sequence
from typing import Annotated, Any
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import APIRouter, HTTPException, Request, Response
from pydicom.datadict import keyword_for_tag

from node.dicom.encoding import Verbatim, dataset_of
from node.flow.receive.intake import Intake, Origin
from node.flow.receive.spool import OutOfResourcesError
from node.records import Via
from node.web.access import caller_who_may
from node.web.accounts.roles import Caller, Right
from node.web.arrivals import Arrival, OtherStudyError, media_type, receive_objects
from node.web.site import CurrentSite, Site, address_of

router = APIRouter(prefix="/dicom-web", tags=["STOW-RS"])

_DICOM, _JSON, _XML = "application/dicom", "application/dicom+json", "application/dicom+xml"
_XML_NAMESPACE = "http://dicom.nema.org/PS3.19/models/NativeDICOM"
_REASONS = {OutOfResourcesError: 0xA700, OtherStudyError: 0xA900}  # PS3.18 I.2.2
_CANNOT_UNDERSTAND = 0xC000
_DOCUMENTED: dict[str, Any] = {
    "response_class": Response,
    "openapi_extra": {"requestBody": {"content": {f'multipart/related; type="{_DICOM}"': {}, _DICOM: {}}}},
    "responses": {
        200: {"description": "All were stored", "content": {_JSON: {}, _XML: {}}},
        202: {"description": "Some were stored; the answer lists the others"},
        400: {"description": "The body holds no DICOM object"},
        409: {"description": "None was stored"},
        413: {"description": "The body is longer than any request may be"},
        415: {"description": "The body is not of DICOM files"},
        503: {"description": "None was stored, as the disk or the database is full or out of reach"},
    },
}

Sender = Annotated[Caller, caller_who_may(Right.SEND)]


@router.post("/studies", **_DOCUMENTED)
async def store_instances(request: Request, site: CurrentSite, caller: Sender) -> Response:
    """Takes DICOM files of any study."""
    return await _store(request, site, caller, None)


@router.post("/studies/{study_uid}", **_DOCUMENTED)
async def store_instances_of_study(
    request: Request, site: CurrentSite, caller: Sender, study_uid: str
) -> Response:
    """Takes DICOM files of this study, and refuses others."""
    return await _store(request, site, caller, study_uid)


async def _store(request: Request, site: Site, caller: Caller, study_uid: str | None) -> Response:
    _insist_on_dicom_files(request)
    answer_type = _answer_type(request.headers.get("accept", "*/*").lower())
    origin = Origin(sender=caller.name, address=address_of(request), via=Via.STOW_RS)
    intake = Intake(site.settings, site.database, site.store)
    arrivals = await receive_objects(request, site, origin, lambda _: intake, study_uid)
    if not arrivals:
        raise HTTPException(400, "The body holds no part between the boundaries that the Content-Type names")
    answer, status = _answer(arrivals), _status(arrivals)
    causes = "; ".join(dict.fromkeys(str(each.error) for each in arrivals if each.error))
    headers = {"Warning": f"299 mammonode {json.dumps(causes[:500])}"} if causes else {}
    body = _as_xml(answer) if answer_type == _XML else json.dumps(answer).encode()
    return Response(body, status, headers | ({"Retry-After": "30"} if status == 503 else {}), answer_type)


def _insist_on_dicom_files(request: Request) -> None:
    kind = media_type(request.headers.get("content-type", ""))
    is_multipart = kind.get_content_type() == "multipart/related"
    root = str(kind.get_param("type", _DICOM)).lower() if is_multipart else kind.get_content_type()
    if root != _DICOM or request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, f'Send multipart/related; type="{_DICOM}", without a Content-Encoding')


def _answer_type(accepted: str) -> str:
    if "json" in accepted or "*" in accepted or not accepted:
        return _JSON
    if "xml" in accepted:
        return _XML
    raise HTTPException(406, f"The answer is {_JSON} or {_XML}")


def _status(arrivals: Sequence[Arrival]) -> int:
    failed = [each for each in arrivals if each.error]
    if len(failed) < len(arrivals):
        return 202 if failed else 200
    if any(isinstance(each.error, OutOfResourcesError) for each in failed):
        return 503
    return 409 if any(each.identity for each in failed) else 400


def _answer(arrivals: Sequence[Arrival]) -> dict[str, Any]:
    """The Store Instances Response Module (PS3.18 I.1) as DICOM JSON. Nothing can be retrieved from here."""
    answer: dict[str, Any] = {"RetrieveURL": None}
    for each in arrivals:
        item: dict[str, Any] = {}
        if each.identity:
            item["ReferencedSOPClassUID"] = Verbatim(each.identity.sop_class_uid)
            item["ReferencedSOPInstanceUID"] = Verbatim(each.identity.sop_instance_uid)
        if each.error:
            item["FailureReason"] = _REASONS.get(type(each.error), _CANNOT_UNDERSTAND)
            sequence = "FailedSOPSequence" if each.identity else "OtherFailuresSequence"
        else:
            item["RetrieveURL"] = None
            sequence = "ReferencedSOPSequence"
        answer.setdefault(sequence, []).append(item)
    return dict(sorted(dataset_of(answer).to_json_dict().items()))  # PS3.18 F.2.2 wants the tags in order


def _as_xml(dataset: dict[str, Any]) -> bytes:
    """The Native DICOM Model (PS3.19 A.1)."""

    def add(parent: Element, attributes: dict[str, Any]) -> Element:
        for tag, each in attributes.items():
            names = {"tag": tag, "vr": each["vr"], "keyword": keyword_for_tag(int(tag, 16))}
            attribute = SubElement(parent, "DicomAttribute", names)
            for number, value in enumerate(each.get("Value", ()), 1):
                if each["vr"] == "SQ":
                    add(SubElement(attribute, "Item", number=str(number)), value)
                else:
                    SubElement(attribute, "Value", number=str(number)).text = str(value)
        return parent

    root = add(Element("NativeDicomModel", xmlns=_XML_NAMESPACE), dataset)
    return bytes(tostring(root, "utf-8", xml_declaration=True))
