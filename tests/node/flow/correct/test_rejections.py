"""Incoming rejection notes, and withdrawal."""

import pytest
from pydicom.uid import generate_uid

from node.operate.requests import NothingToDoError
from node.operate.withdrawal import reinstate_study, withdraw_study
from node.records import Action
from tests.support.corrections import EXPIRED, QUALITY, SAFETY, WORKLIST, notes_in, rejection_note, unrecalled
from tests.support.dicom_files import changed
from tests.support.studies import another_view, evidence, one_view


@pytest.mark.parametrize("order", ["view, note, repeat", "note, view, repeat", "view, repeat, note"])
def test_a_rejected_view_gives_way_to_its_repeat(site, order):
    node, pacs = site
    view = one_view()
    repeat = another_view(view, ImageLaterality="L")
    objects = {"view": view, "note": rejection_note(QUALITY, view), "repeat": repeat}
    for name in order.split(", "):
        study = node.process(objects[name])
    assert evidence(pacs.results("cad-sr")[-1]) == {repeat.SOPInstanceUID}
    assert len(pacs.results("seg")) == (1 if order.startswith("note") else 2) and not notes_in(pacs.results())
    assert "L CC rejected for its quality" in node.standing(study)
    assert node.act(Action.RESEND, study) == "Sending 3 results again."


@pytest.mark.parametrize("title", [WORKLIST, SAFETY], ids=["worklist", "safety"])
def test_the_results_of_a_wrong_worklist_entry_are_recalled_and_never_resent(either_site, title):
    node, pacs = either_site
    study = node.process(image := one_view())
    node.process(rejection_note(title, image))
    with pytest.raises(NothingToDoError):
        node.act(Action.RESEND, study, destination="pacs")
    node.act(Action.REANALYZE, study)
    node.process(image, changed(image, AccessionNumber="OTHER"), *notes_in(pacs.results()))
    assert (len(pacs.files), unrecalled(pacs.results())) == (4, [])

    node.process(changed(image, StudyInstanceUID=generate_uid(), PatientID="SECRET-right"))
    assert [each.PatientID for each in unrecalled(pacs.results())] == ["SECRET-right"] * 3


def test_an_image_that_came_in_its_right_study_before_the_note_is_analyzed_then(either_site):
    node, pacs = either_site
    node.process(wrong := one_view())
    moved = changed(wrong, StudyInstanceUID=generate_uid(), PatientID="SECRET-right")
    node.process(moved, moved, another_view(moved))
    node.process(rejection_note(WORKLIST, wrong))
    assert {each.PatientID for each in unrecalled(pacs.results())} == {"SECRET-right"}
    assert "replaces earlier: 1 cluster (" in pacs.results("cad-sr")[-1].SeriesDescription
    assert len(unrecalled(pacs.results(), "seg")) == 2


def test_an_image_that_moves_after_a_note_on_its_quality_leaves_no_mark_on_the_first_patient(site):
    node, pacs = site
    node.process(wrong := one_view())
    node.process(rejection_note(QUALITY, wrong))
    node.process(changed(wrong, StudyInstanceUID=generate_uid(), PatientID="SECRET-right"))
    assert [each.PatientID for each in unrecalled(pacs.results())] == ["SECRET-right"] * 3


def test_the_other_views_get_a_new_report(site):
    node, pacs = site
    node.process(bad := one_view(), good := another_view(bad))
    node.process(rejection_note(QUALITY, bad))
    node.process(rejection_note(SAFETY, bad))
    assert [evidence(each) for each in unrecalled(pacs.results(), "cad-sr")] == [{good.SOPInstanceUID}]
    assert len(unrecalled(pacs.results(), "seg")) == 1


def test_an_expired_image_and_a_note_on_another_study_change_nothing(site):
    node, pacs = site
    study = node.process(image := one_view())
    node.process(
        rejection_note(EXPIRED, image), rejection_note(SAFETY, changed(image, StudyInstanceUID="1.2.3"))
    )
    assert len(pacs.files) == 3 and node.act(Action.RESEND, study) == "Sending 3 results again."


def test_a_result_that_was_rejected_at_the_pacs_is_not_put_back(site):
    node, pacs = site
    study = node.process(one_view())
    node.process(rejection_note(QUALITY, *pacs.results("cad-sr")))
    assert node.act(Action.RESEND, study) == "Sending 2 results again."
    assert len(pacs.results("cad-sr")) == 1


def test_a_withdrawn_study_sends_nothing_until_it_is_reinstated(either_site):
    node, pacs = either_site
    study = node.process(image := one_view())
    withdraw_study(node.database, study, actor="test", reason="A test {patient}")
    node.process(another_view(image))
    node.act(Action.REANALYZE, study)
    with pytest.raises(NothingToDoError, match="withdrawn"):
        node.act(Action.RESEND, study)
    assert (len(pacs.files), unrecalled(pacs.results())) == (4, [])
    assert "Withdrew the study: A test {patient}" in [event.summary for event in node.trace(study).timeline]
    reinstate_study(node.settings, node.database, study, actor="test")
    node.finish()
    assert len(unrecalled(pacs.results())) == 4
