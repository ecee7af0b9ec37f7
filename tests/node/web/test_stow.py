"""STOW-RS in, from real clients."""

import hashlib
import socket
from xml.etree import ElementTree

import pytest
from dicomweb_client.api import DICOMwebClient
from pydicom import Dataset

from node.flow.receive import spool
from node.web.accounts.roles import Role
from node.web.accounts.tokens import add_token
from tests.support.console import multipart, server_of
from tests.support.dicom_files import to_bytes
from tests.support.needs import need_dicomweb_plugin, wait_for
from tests.support.orthanc import run_orthanc
from tests.support.studies import another_view, evidence, new_study, one_view

STUDIES = "/dicom-web/studies"


def answer(response):
    """The status, the UIDs stored, and each failure's UID and reason."""
    found = Dataset.from_json(response.json())
    failures = [*found.get("FailedSOPSequence", []), *found.get("OtherFailuresSequence", [])]
    return (
        response.status_code,
        [item.ReferencedSOPInstanceUID for item in found.get("ReferencedSOPSequence", [])],
        [(item.get("ReferencedSOPInstanceUID"), item.FailureReason) for item in failures],
    )


@pytest.fixture
def sending(bare):
    site, client = bare(dicom={"max_object_mb": 8})
    sender = client()
    sender.headers["Authorization"] = f"Bearer {add_token(site.database, 'test', 'ROUTER', Role.SENDER)}"
    yield site, sender
    with site.database.read() as connection:
        on_record = connection.exec_driver_sql("SELECT count(*) FROM images").scalar()
    assert (
        not list(site.store.incoming.iterdir()) and len(list(site.store.root.glob("images/*/*"))) == on_record
    )


def test_bytes_are_kept_as_they_came_in_each_form_of_request(sending):
    site, sender = sending
    file = to_bytes(image := one_view(ImageComments="\r\n--a-boundar"))
    body = multipart(file)["content"]
    for kind, content in [
        ("Multipart/Related; Type=application/dicom; Boundary=a-boundary", b"a preamble\r\n" + body),
        (
            'multipart/related; boundary="a-boundary"',
            body.replace(b"Content-Type: application/dicom\r\n", b""),
        ),
        ("application/dicom", file),
    ]:
        response = sender.post(STUDIES, content=content, headers={"Content-Type": kind})
        assert answer(response) == (200, [image.SOPInstanceUID], [])
    with site.database.read() as connection:
        rows = connection.exec_driver_sql("SELECT DISTINCT sender, sha256 FROM images").all()
    assert rows == [("ROUTER", hashlib.sha256(file).hexdigest())]


def test_each_object_gets_its_own_answer(sending):
    _, sender = sending
    ours, foreign = one_view(), one_view()
    huge = another_view(ours, PixelData=bytes(9 << 20))
    files = [to_bytes(ours), b"not DICOM", to_bytes(foreign), to_bytes(huge)]
    address = f"{STUDIES}/{ours.StudyInstanceUID}"
    failures = [(foreign.SOPInstanceUID, 0xA900), (huge.SOPInstanceUID, 0xC000), (None, 0xC000)]
    assert answer(sender.post(address, **multipart(*files))) == (202, [ours.SOPInstanceUID], failures)
    assert answer(sender.post(address, **multipart(files[2]))) == (409, [], failures[:1])
    assert answer(sender.post(address, **multipart(files[1]))) == (400, [], failures[2:])


def test_an_object_without_its_end_is_never_acknowledged(sending):
    whole, cut = one_view(), one_view()
    request = multipart(to_bytes(whole), to_bytes(cut))
    response = sending[1].post(STUDIES, content=request["content"][:-1000], headers=request["headers"])
    assert answer(response) == (202, [whole.SOPInstanceUID], [(cut.SOPInstanceUID, 0xC000)])
    assert "closing boundary" in response.headers["warning"]


def test_a_full_disk_is_a_refusal_to_try_again(sending, monkeypatch):
    monkeypatch.setattr(spool, "has_room", lambda _: False)
    response = sending[1].post(STUDIES, **multipart(to_bytes(image := one_view())))
    assert answer(response) == (503, [], [(image.SOPInstanceUID, 0xA700)]) and response.headers["retry-after"]


def test_requests_that_are_not_of_dicom_files(sending):
    request = multipart(to_bytes(one_view()))
    for headers, status in [
        ({"Content-Type": 'multipart/related; type="application/dicom+json"; boundary=a-boundary'}, 415),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Encoding": "gzip"}, 415),
        ({"Content-Type": "multipart/related"}, 400),
        ({"Content-Type": "multipart/related; boundary=another"}, 400),
        ({"Content-Type": f"multipart/related; boundary={'x' * 999}"}, 400),
        ({"Accept": "image/png"}, 406),
        ({"Authorization": "Bearer wrong"}, 401),
    ]:
        assert (
            sending[1]
            .post(STUDIES, content=request["content"], headers=request["headers"] | headers)
            .status_code
            == status
        )


def test_the_answer_as_xml(sending):
    request = multipart(to_bytes(image := one_view()))
    request["headers"]["Accept"] = "application/dicom+xml"
    root = ElementTree.fromstring(sending[1].post(STUDIES, **request).content)
    assert root.tag == "{http://dicom.nema.org/PS3.19/models/NativeDICOM}NativeDicomModel"
    assert root.findtext("*[@tag='00081199']/{*}Item/*[@tag='00081155']/{*}Value") == image.SOPInstanceUID


def assert_one_report(console, study):
    console.node.wait_until_idle()
    (report,) = console.pacs.results("cad-sr", study[0].StudyInstanceUID)
    assert evidence(report) == {image.SOPInstanceUID for image in study}


@pytest.mark.slow
def test_dicomweb_client_as_the_sender(console):
    headers = {"Authorization": f"Bearer {console.tokens['sender']}"}
    client = DICOMwebClient(
        f"{console.node.settings.web.address}/dicom-web", headers=headers, chunk_size=100_000
    )
    study = new_study()
    stored = client.store_instances(study, study[0].StudyInstanceUID).ReferencedSOPSequence
    assert [item.ReferencedSOPInstanceUID for item in stored] == [image.SOPInstanceUID for image in study]
    assert_one_report(console, study)


@pytest.mark.slow
def test_orthanc_as_the_sender(console, tmp_path):
    server = {
        "Url": f"{console.node.settings.web.address}/dicom-web/",
        "HttpHeaders": {"Authorization": f"Bearer {console.tokens['sender']}"},
    }
    plugin = need_dicomweb_plugin()
    with run_orthanc(tmp_path, Plugins=[plugin], DicomWeb={"Servers": {"cad": server}}) as orthanc:
        study = new_study([("L", "CC"), ("R", "CC")])
        (key,) = {
            orthanc.http.post("/instances", content=to_bytes(image)).json()["ParentStudy"] for image in study
        }
        sent = orthanc.http.post(
            "/dicom-web/servers/cad/stow", json={"Resources": [key], "Synchronous": True}
        )
        assert sent.is_success, sent.text
    assert_one_report(console, study)


@pytest.mark.slow
def test_an_open_request_holds_the_report_and_a_broken_one_leaves_nothing(console):
    node, (first, second) = console.node, new_study([("L", "CC"), ("R", "CC")])
    request = multipart(to_bytes(first), to_bytes(second))
    head = (
        f"POST {STUDIES} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {console.tokens['sender']}\r\n"
        f"Content-Type: {request['headers']['Content-Type']}\r\nContent-Length: {len(request['content'])}\r\n\r\n"
    )
    overdue = "SELECT 1 FROM studies WHERE study_uid = :uid AND report_due_at < datetime('now', '-1 second')"
    with socket.create_connection(("127.0.0.1", node.settings.web.port)) as cable:
        cable.sendall(head.encode() + request["content"][:-5000])
        wait_for(lambda: node.rows(overdue, uid=first.StudyInstanceUID))
        assert not console.pacs.results("cad-sr", first.StudyInstanceUID)
    assert_one_report(console, [first])
    assert not list((node.settings.data_dir / "incoming").iterdir())


@pytest.mark.slow
def test_memory_does_not_grow_with_the_object(console):
    start = to_bytes(one_view(SOPClassUID="1.2.840.10008.5.1.4.1.1.66"))
    server = server_of(console.node)
    sizes = []

    def body():
        yield start
        for _ in range(150):
            sizes.append(server.memory_info().rss)
            yield bytes(1 << 20)

    response = console.program("sender").post(
        STUDIES, content=body(), headers={"Content-Type": "application/dicom"}
    )
    assert response.status_code == 200 and max(sizes) - sizes[10] < 30 << 20
    console.node.wait_until_idle()
