"""Studies whose images name more than one patient."""

import pytest

from node.operate.holds import WhosePatientError, settle_hold
from node.operate.requests import NothingToDoError
from node.records import Action
from tests.support.corrections import ALL_CLEAR, notes_in, unrecalled
from tests.support.dicom_files import changed
from tests.support.studies import another_view, evidence, new_study, one_view

BERTA = {"PatientName": "Secret^Berta", "PatientBirthDate": "19420202"}


def settle(node, study, **choice):
    settle_hold(node.settings, node.database, study, actor="test", **choice)
    node.finish()


def clear_views(**header):
    return new_study([("R", "CC"), ("R", "MLO")], **header)


@pytest.mark.parametrize(
    ("anna", "berta"),
    [
        ({"PatientID": ""}, BERTA),
        ({"PatientID": "", "PatientBirthDate": ""}, BERTA),
        ({"IssuerOfPatientID": "NORTH"}, {"IssuerOfPatientID": "SOUTH"} | BERTA),
        ({}, BERTA),
        ({}, {"PatientID": "SECRET-B"} | BERTA),
    ],
    ids=["no IDs", "no IDs and one birth date", "two issuers", "one ID", "two IDs"],
)
def test_two_women_under_one_study_uid_are_held_until_one_is_chosen(site, anna, berta):
    node, pacs = site
    (hers,) = new_study([("R", "CC")], **{"PatientBirthDate": "19600101"} | anna)
    study = node.process(hers, stranger := another_view(hers, "L", "CC", **berta))
    assert not pacs.files and node.standing(study).startswith("Held since")
    with pytest.raises(NothingToDoError, match="held"):
        node.act(Action.RESEND, study, destination="pacs")
    with pytest.raises(WhosePatientError):
        settle(node, study)
    settle(node, study, image_id=1)
    assert [each.PatientName for each in pacs.results()] == [hers.PatientName] * 3
    assert evidence(pacs.results("cad-sr")[0]) == {hers.SOPInstanceUID}

    settle(node, study, image_id=2)  # the operator was wrong
    assert [each.PatientName for each in unrecalled(pacs.results())] == ["Secret^Berta"] * 3
    assert evidence(unrecalled(pacs.results(), "cad-sr")[0]) == {stranger.SOPInstanceUID}


@pytest.mark.parametrize("other_id", ["SECRET-other", ""])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_cluster_under_another_id_never_leaves_an_all_clear(site, other_id, is_late):
    node, pacs = site
    study = node.receive(*(clear := clear_views()))
    if is_late:
        node.finish()
        assert ALL_CLEAR in str(pacs.results("cad-sr")[0])
    node.analyze()
    node.receive(marked := another_view(clear[0], "L", "CC", PatientID=other_id))
    node.round()  # the report was due, and the third view is not yet analyzed
    node.finish()
    assert not unrecalled(pacs.results(), "cad-sr") and len(pacs.results("cad-sr")) == is_late

    settle(node, study, patient_id=clear[0].PatientID)
    (report,) = unrecalled(pacs.results(), "cad-sr")
    assert "1 not analyzed" in report.SeriesDescription and ALL_CLEAR not in str(report)

    node.process(changed(marked, PatientID=clear[0].PatientID))  # mended at the source
    (report,) = unrecalled(pacs.results(), "cad-sr")
    assert "1 cluster" in report.SeriesDescription and len(evidence(report)) == 3


def test_a_merge_is_held_and_one_action_accepts_it(either_site):
    node, pacs = either_site
    old = node.process(*(images := clear_views()))
    merged = [changed(image, PatientID="SECRET-survivor") for image in images]
    new = node.process(*merged, *merged)
    assert len(pacs.files) == 4 and node.trace(old).held_since and node.trace(new).held_since
    settle(node, old)
    node.process(*images)  # old copies hold nothing
    with pytest.raises(NothingToDoError):
        node.act(Action.RESEND, old, destination="pacs")
    node.act(Action.RESEND, new)
    assert {each.PatientID for each in pacs.results()[4:]} == {"SECRET-survivor"}  # the note too
    assert [each.PatientID for each in unrecalled(pacs.results())] == ["SECRET-survivor"] * 4
    assert all("replaces earlier" in each.SeriesDescription for each in unrecalled(pacs.results()))
    actions = [event.action for event in node.trace(new).timeline]
    assert {"study.held", "operator.correct", "study.released"} <= set(actions)


def test_a_change_of_id_that_is_turned_down_leaves_the_results_and_frees_those_that_wait(site):
    node, pacs = site
    study = node.receive(image := one_view())
    node.analyze()
    node.process(rival := changed(image, PatientID="SECRET-other"))
    assert not pacs.files and node.rows("SELECT status FROM deliveries") == [("held",)]
    settle(node, study, patient_id=image.PatientID)
    node.process(rival)
    assert [each.PatientID for each in pacs.results()] == [image.PatientID] * 3
    assert not node.trace(study).held_since


def test_a_trusted_sender_merges_patients_without_an_operator(site):
    node, pacs = site
    node.restart(senders=[{"ae_title": "PACS", "address": "127.0.0.1", "may_change_patient": True}])
    node.process(*(images := clear_views()))
    for image in images:
        study = node.process(changed(image, PatientID="SECRET-survivor", **BERTA), sender="PACS")
    assert [each.PatientID for each in unrecalled(pacs.results())] == ["SECRET-survivor"] * 4
    assert {note.PatientID for note in notes_in(pacs.results())} == {"SECRET-survivor"}
    node.process(another_view(images[0], "L", "CC"), sender="PACS")  # but two women are still held
    assert node.trace(study).held_since


def test_an_issuer_corrected_image_by_image_needs_no_operator(site):
    node, pacs = site
    node.process(*(images := clear_views(IssuerOfPatientID="NORTH")))
    for image in images:
        node.process(changed(image, IssuerOfPatientID="SOUTH"))
    assert [each.IssuerOfPatientID for each in unrecalled(pacs.results())] == ["SOUTH"] * 4
