"""Holds, withdrawals, going live and erasure, through the API and the console."""

import re

from tests.support.console import submit
from tests.support.corrections import traces_of
from tests.support.dicom_files import changed
from tests.support.needs import wait_for
from tests.support.studies import another_view, one_view


def test_a_held_study_is_plain_to_see_and_is_settled_on_its_page(console):
    image = one_view(PatientBirthDate="19500101")
    stranger = another_view(image, PatientName="Secret^<b>Berta</b>", PatientBirthDate="19420202")
    study, (hers, _) = console.receive(image, stranger)
    operator, reader = console.user("administrator"), console.user("reader")
    assert "1 study is held" in reader.get("/").text and ">Held<" in reader.get("/studies").text
    assert f'href="/studies/{study}"' in reader.get("/corrections").text
    assert console.program("auditor").get("/api/status").json()["held_studies"] == 1
    page = operator.get(f"/studies/{study}").text
    assert "Whose study is this?" in page and "&lt;b&gt;Berta" in page and "<b>Berta" not in page
    assert "It is hers" not in reader.get(f"/studies/{study}").text
    assert submit(reader, f"/studies/{study}/correct", image=hers).status_code == 403
    submit(operator, f"/studies/{study}/correct", image=hers)
    console.node.wait_until_idle()
    assert (
        "is held" not in reader.get("/").text and len(console.pacs.results(None, image.StudyInstanceUID)) == 3
    )

    submit(operator, f"/studies/{study}/withdraw", reason="A trial")
    assert "Withdrew the study: A trial" in operator.get(f"/studies/{study}").text
    listed = re.findall(r'name="ids" value="(\d+)"', operator.get("/corrections").text)
    assert len(listed) == 3 and "3 recalled results must be removed" in reader.get("/").text
    submit(operator, "/corrections/removed", ids=listed)
    assert "Nothing is left to remove" in operator.get("/corrections").text

    def erase(**choice):
        return submit(operator, "/corrections/erase", patient=image.PatientID, **choice).text

    assert "given to 2 patients" in (page := erase(confirmed="true")) and "&lt;b&gt;Berta" in page
    assert f'name="image" value="{hers}"' in (page := erase(image=hers)) and "This stays" in page
    assert "is erased" in erase(image=hers, confirmed="true")
    assert "Erase for good" in erase() and "is erased" in erase(confirmed="true")
    assert traces_of(console.node, [image.PatientID]) == []
    assert "The patient was erased" in reader.get(f"/studies/{study}").text
    assert ">Erased<" in reader.get("/studies").text


def test_a_program_can_do_all_of_it(console):
    console.receive(image := one_view())
    study, (copy,) = console.receive(changed(image, PatientID="SECRET-survivor"))
    api = console.program("administrator")
    assert api.get("/api/held").json() == [study - 1]
    assert [each["is_relabelled"] for each in api.get(f"/api/studies/{study}/patients").json()] == [
        False,
        True,
    ]
    assert api.post(f"/api/studies/{study}/resend").status_code == 409
    assert api.post(f"/api/studies/{study}/correct", params={"patient": "x"}).status_code == 400
    assert api.post(f"/api/studies/{study}/correct", params={"image": copy}).is_success
    wait_for(lambda: len(console.pacs.results("cad-sr", image.StudyInstanceUID)) == 2)
    for each in api.get("/api/recalls").json():
        assert api.post(f"/api/recalls/{each['id']}/removed").is_success
    assert api.post(f"/api/studies/{study}/withdraw", json={"reason": "A trial"}).is_success
    assert api.post("/api/resend", params={"since": "2020-01"}).json()["withdrawn"] == 1
    assert api.post(f"/api/studies/{study}/reinstate").is_success
    console.node.wait_until_idle()

    patient = {"patient_id": "SECRET-survivor"}
    assert console.program("auditor").post("/api/erasure", json=patient).status_code == 403
    assert api.post("/api/erasure/preview", json=patient).json()["objects"] == 2
    assert api.post("/api/erasure", json=patient).json()["objects"] == 2
    assert api.post("/api/erasure", json=patient).status_code == 404
    assert api.get("/api/recalls").json() == [] and api.post("/api/verification").json()["intact"]
