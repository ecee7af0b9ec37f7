"""A running node, its commands and a real PACS, as an administrator meets them."""

import json
from io import BytesIO

import pytest
from pydicom import dcmread
from pydicom.uid import generate_uid

from tests.support.corrections import WORKLIST, notes_in, rejection_note, sides_in, traces_of, unrecalled
from tests.support.dicom_files import changed
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.orthanc import run_orthanc
from tests.support.stepped import small_view

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospital")
    with run_orthanc(folder / "orthanc") as orthanc:
        pacs = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": orthanc.dicom_port}
        with Node(folder / "node", destinations=[pacs]) as node:
            yield node, orthanc
            assert "secret" not in node.log.lower() and "Traceback" not in node.log


def view_of(name, **header):
    own = {"PatientID": f"SECRET-{name}", "PatientName": f"Secret^{name}", "AccessionNumber": name}
    return small_view(StudyInstanceUID=generate_uid(), **own | header)


def deliver(node, *objects):
    assert node.send(*objects) == [0] * len(objects)
    wait_for(lambda: not node.rows("SELECT 1 FROM jobs WHERE status IN ('queued', 'running')"))
    wait_for(lambda: not node.rows("SELECT 1 FROM recalls WHERE note_id IS NULL"))
    node.wait_until_idle()


def held_for(orthanc, image):
    stored = (dcmread(BytesIO(each)) for each in orthanc.instances())
    return [each for each in stored if each.StudyInstanceUID == image.StudyInstanceUID]


def test_a_corrected_side_is_recalled_and_listed_for_removal(hospital):
    node, orthanc = hospital
    left = view_of("Sided")
    deliver(node, changed(left, ImageLaterality="R"))
    deliver(node, left)
    assert [sides_in(each) for each in unrecalled(held_for(orthanc, left), "cad-sr")] == [
        {left.SOPInstanceUID: "L"}
    ]
    listed = [json.loads(line) for line in node.cli("recalls", "--json").stdout.splitlines()]
    for each in listed:
        (found,) = orthanc.http.post("/tools/lookup", content=each["series_uid"]).json()
        orthanc.http.delete(found["Path"]).raise_for_status()
    done = node.cli("recalls", *(word for each in listed for word in ("--removed", each["id"])))
    assert done.stdout == "Took 3 results off the list.\n" and len(held_for(orthanc, left)) == 4


def test_a_merged_patient_does_not_come_back(hospital):
    node, orthanc = hospital
    deliver(node, image := view_of("Merged"))
    (patient,) = orthanc.http.post("/tools/lookup", content=image.PatientID).json()
    orthanc.http.delete(patient["Path"]).raise_for_status()
    deliver(node, changed(image, PatientID="SECRET-survivor"))
    assert "HELD: study" in node.cli("jobs").stdout and not held_for(orthanc, image)
    assert node.cli("correct", "Merged").returncode == 0
    deliver(node)
    assert node.cli("resend", "Merged").returncode == 0
    deliver(node)
    assert [each.PatientID for each in held_for(orthanc, image)] == ["SECRET-survivor"] * 4


def test_a_note_and_a_withdrawal_recall_for_good_and_an_erasure_leaves_nothing(hospital):
    node, orthanc = hospital
    deliver(node, wrong := view_of("Worklist"), test := view_of("Withdrawn"))
    assert node.cli("withdraw", "Withdrawn", "--reason", "Secret^Withdrawn is a test").returncode == 0
    deliver(node, rejection_note(WORKLIST, wrong))
    assert node.cli("resend", "Worklist", "Withdrawn").stderr.count("nothing was done") == 2
    for image in (wrong, test):
        assert len(notes_in(held_for(orthanc, image))) == 1 and not unrecalled(held_for(orthanc, image))

    hers = [test.PatientID, str(test.PatientName), test.StudyInstanceUID]
    asked = node.cli("erase", "--patient", test.PatientID)
    assert asked.returncode == 1 and "Secret^Withdrawn" in asked.stdout and traces_of(node, hers)
    assert node.cli("erase", "--patient", test.PatientID, "--yes").returncode == 0
    assert traces_of(node, hers) == []
    assert "were erased" in node.cli("audit", "verify").stdout
