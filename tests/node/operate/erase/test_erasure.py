"""One patient goes, everybody else stays, and the log still tells the truth."""

import pytest
from pydicom.uid import generate_uid
from sqlalchemy import text

from node.audit.access_log import record_search
from node.audit.criteria import Criteria
from node.audit.period import Period
from node.audit.reconcile import reconcile
from node.audit.verify import verify_log
from node.errors import NotOnRecordError
from node.operate.erase.erasure import AlreadyErasedError, erase_patient, preview_erasure
from node.operate.erase.finishing import UnfinishedErasureError, finish_erasure
from node.operate.erase.patient import SharedIdError, WhichPatientError
from node.operate.holds import claimants_of, settle_hold
from node.operate.review.decisions import NewDecision, decide
from node.records import Action
from node.state.database.tables import pending_deletions
from node.state.store.base import new_key
from tests.support.corrections import ALL_CLEAR, QUALITY, rejection_note, traces_of, unrecalled
from tests.support.dicom_files import changed
from tests.support.stepped import small_view, stepped_node
from tests.support.studies import another_view, evidence


@pytest.fixture
def site(tmp_path, database_url):
    with stepped_node(tmp_path, database_url) as site:
        yield site


@pytest.fixture
def node(tmp_path):
    with stepped_node(tmp_path) as (node, _):
        yield node


def view_of(name, **header):
    own = {"PatientID": f"ID-{name}", "PatientName": f"Secret^{name}", "AccessionNumber": f"ACC-{name}"}
    return small_view(
        **{"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid(), **own} | header
    )


def all_about(*images):
    keywords = ("PatientID", "PatientName", "AccessionNumber", "StudyInstanceUID", "SOPInstanceUID")
    return [str(image.get(keyword)) for image in images for keyword in keywords]


def erase(node, patient_id, issuer=None, run=erase_patient, **choice):
    return run(node.settings, node.database, node.store, patient_id, issuer, actor="test", **choice)


def preview(node, patient_id, **choice):
    return erase(node, patient_id, run=preview_erasure, **choice)


def newest_report(pacs, image):
    reports = unrecalled(pacs.results(), "cad-sr")
    return [each for each in reports if each.StudyInstanceUID == image.StudyInstanceUID][-1]


def test_nothing_of_her_is_left_and_nothing_of_another_goes(site):
    node, pacs = site
    before_merge, other = view_of("Maiden", PatientBirthDate="19470311"), view_of("Other")
    merged = changed(before_merge, PatientID="ID-Anna", PatientName="Secret^Anna")
    study = node.process(before_merge, before_merge)  # a duplicate's results are in no row
    decide(node.database, "user:reader", 1, NewDecision(verdict="accepted", mark=1, analysis_id=1))
    node.process(merged)
    settle_hold(node.settings, node.database, study, actor="test")
    others_study = node.process(second := view_of("Anna"), rejection_note(QUALITY, second), other)
    record_search(node.database, "test", "images", Criteria(patient="ID-Anna"))
    node.receive(unfinished := view_of("Anna"))
    node.dispatcher.work()  # its results are written, and not yet on record
    hers = [*all_about(before_merge, merged, second, unfinished), "19470311"]
    hers += [each.SOPInstanceUID for each in pacs.results() if each.PatientID != other.PatientID]
    head, sent, theirs = verify_log(node.database).head, len(pacs.files), traces_of(node, all_about(other))

    shown = preview(node, "ID-Anna")
    assert (shown.objects, shown.decisions, len(shown.studies)) == (6, 1, 4) and traces_of(node, hers)
    assert "Backups" in shown.out_of_reach[0] and "her results at pacs" in shown.out_of_reach[1]
    assert erase(node, "ID-Anna").files == shown.files
    assert traces_of(node, hers) == []
    node.finish()
    assert (traces_of(node, hers), len(pacs.files)) == ([], sent)

    files = [
        {place for _, place in each if place.endswith(".dcm")}
        for each in (theirs, traces_of(node, all_about(other)))
    ]
    assert files[0] == files[1] and node.act(Action.RESEND, others_study) == "Sending 3 results again."
    found = verify_log(node.database, head)
    assert found.intact and found.erased > 30
    assert node.rows("SELECT actor, study_id FROM v_events WHERE action = 'patient.erased'") == [
        ("test", None)
    ]
    with node.database.read() as connection:
        counts = reconcile(connection, Period())
    assert counts.adds_up and counts.received == 7
    assert "erased" in node.standing(study) and {each.state[1] for each in node.trace(study).images} == {
        "Erased"
    }
    with pytest.raises(NotOnRecordError):
        erase(node, "ID-Anna")
    node.process(merged)  # she can come again
    assert len(pacs.files) == sent + 6


def test_one_id_from_two_issuers_is_two_patients(node):
    north = view_of("North", PatientID="42", IssuerOfPatientID="N")
    south = view_of("South", PatientID="42", IssuerOfPatientID="S", StudyInstanceUID=north.StudyInstanceUID)
    study = node.process(north, south)
    with pytest.raises(WhichPatientError):
        erase(node, "42")
    erase(node, "42", "N")
    node.finish()
    assert traces_of(node, ["Secret^North", "ACC-North", north.SOPInstanceUID]) == []
    assert "Delivered to pacs: 3 results" in node.standing(study)
    erase(node, "42")
    assert traces_of(node, all_about(south)[1:]) == [] and verify_log(node.database).intact


def test_erasing_the_id_that_an_image_bore_by_mistake_spares_its_real_patient(node):
    study = node.process(wrong := view_of("Wrong"))
    right = node.process(changed(wrong, PatientID="ID-Right", PatientName="Secret^Right"))
    settle_hold(node.settings, node.database, study, actor="test")
    node.finish()
    erase(node, "ID-Wrong")
    assert traces_of(node, ["ID-Wrong", "Secret^Wrong"]) == []
    assert node.act(Action.RESEND, right) == "Sending 3 results again."


@pytest.mark.parametrize("patient_id", ["ID-Wrong", "ID-Right"])
def test_nobody_is_erased_while_two_patients_claim_one_image(node, patient_id):
    right = view_of("Right")
    study = node.process(changed(right, PatientID="ID-Wrong", PatientName="Secret^Wrong"), right)
    with pytest.raises(WhichPatientError, match="held"):
        erase(node, patient_id)
    assert node.rows("SELECT 1 FROM images WHERE purged_at IS NOT NULL") == []
    settle_hold(node.settings, node.database, study, actor="test")
    node.finish()
    erase(node, patient_id)
    assert traces_of(node, ["ID-Wrong", patient_id]) == []


def test_nobody_is_erased_while_a_view_under_another_id_may_be_hers(node):
    first = view_of("Anna")
    node.process(first, view_of("Anna", PatientID="ID-Temporary", StudyInstanceUID=first.StudyInstanceUID))
    for patient_id in ("ID-Anna", "ID-Temporary"):
        with pytest.raises(WhichPatientError, match="held"):
            erase(node, patient_id)


def clear_view_beside(first, view="CC"):
    return another_view(first, "R", view, PatientBirthDate=first.PatientBirthDate)


def with_a_view_set_aside(node, **header):
    """Anna's clear view, and a view with a cluster that came in her study under another ID."""
    first = clear_view_beside(marked := view_of("Anna"))
    study = node.receive(first)
    node.process(doubtful := changed(marked, PatientID="ID-Temporary", **header))
    settle_hold(node.settings, node.database, study, patient_id="ID-Anna", actor="test")
    node.finish()
    return study, first, doubtful


def test_no_report_reads_as_clear_after_a_view_that_was_set_aside_is_erased(site):
    node, pacs = site
    study, first, doubtful = with_a_view_set_aside(node)
    sent = len(pacs.files)
    assert "UIDs, side and view of 1 image" in erase(node, "ID-Temporary").out_of_reach[-1]
    node.finish()
    assert len(pacs.files) == sent and traces_of(node, ["ID-Temporary"]) == []
    assert "erased" in node.standing(study + 1) and verify_log(node.database).intact
    with node.database.read() as connection:
        assert reconcile(connection, Period()).adds_up and not claimants_of(connection, study)
    for cause_a_report in (
        lambda: node.act(Action.REANALYZE, study),
        lambda: node.process(clear_view_beside(first, "MLO")),
    ):
        former = newest_report(pacs, first)
        cause_a_report()
        report = newest_report(pacs, first)
        assert report != former and report.PatientID == "ID-Anna" and ALL_CLEAR not in str(report)
        assert "1 not analyzed" in report.SeriesDescription and doubtful.SOPInstanceUID in evidence(report)

    node.process(changed(doubtful, PatientID="ID-Anna"))
    assert ": 1 cluster (" in newest_report(pacs, first).SeriesDescription
    assert {each.PatientID for each in pacs.results()} == {"ID-Anna"}
    erase(node, "ID-Anna")
    assert traces_of(node, all_about(first, doubtful)) == []


@pytest.mark.parametrize("stranger", [{}, {"PatientName": "Secret^Berta", "PatientBirthDate": "19610702"}])
def test_a_view_set_aside_in_her_study_goes_with_her_unless_it_names_a_stranger(node, stranger):
    _, _, doubtful = with_a_view_set_aside(node, **stranger)
    shown, is_hers = preview(node, "ID-Anna"), not stranger
    assert (shown.studies + shown.staying)[1].patient_id == "ID-Temporary"
    assert len(shown.staying) == (not is_hers)
    erase(node, "ID-Anna")
    assert bool(traces_of(node, ["ID-Temporary", doubtful.SOPInstanceUID])) != is_hers


def test_her_image_goes_from_another_womans_study_and_leaves_no_all_clear(site):
    node, pacs = site
    anna, berta = view_of("Anna"), clear_view_beside(view_of("Berta", PatientBirthDate="19610702"))
    own = ("PatientID", "PatientName", "PatientBirthDate", "AccessionNumber", "StudyInstanceUID")
    node.process(anna)
    study = node.process(berta, changed(anna, **{keyword: berta.get(keyword) for keyword in own}))
    record_search(node.database, "test", "images", Criteria(patient="ID-Berta"))
    assert [each.patient_id for each in preview(node, "ID-Anna").studies] == ["ID-Anna", "ID-Berta"]
    assert [each.patient_id for each in preview(node, "ID-Berta").staying] == ["ID-Anna"]
    erase(node, "ID-Anna")
    node.finish()
    assert traces_of(node, all_about(anna)) == []
    assert node.rows("SELECT 1 FROM v_events WHERE action = 'records.searched' AND detail LIKE '%ID-Berta%'")
    node.act(Action.REANALYZE, study)
    assert "1 not analyzed" in newest_report(pacs, berta).SeriesDescription
    assert "Delivered to pacs: 3 results" in node.standing(node.process(anna))  # she can come again


def test_her_picture_under_new_uids_and_another_id_is_shown_as_staying(node):
    node.process(view_of("Anna"), view_of("Copy"), clear_view_beside(view_of("Berta")))
    assert [(each.patient_id, each.why) for each in preview(node, "ID-Anna").staying] == [
        ("ID-Copy", "An image has the pixels of one of hers")
    ]


def test_of_two_women_who_share_an_id_the_operator_chooses_one(node):
    anna = view_of("Anna", PatientID="42", PatientBirthDate="19470311")
    berta = view_of("Berta", PatientID="42", PatientBirthDate="19610702")
    node.process(changed(anna, PatientName="Secret^Slip", PatientBirthDate="19000101"))
    node.process(anna, view_of("Married", PatientID="42", PatientBirthDate="19470311"))
    study = node.process(berta)
    with pytest.raises(SharedIdError, match=r"2 patients.*: 1 \(study 1\) or 4 \(study 3\)") as refusal:
        erase(node, "42")
    assert [each.names for each in refusal.value.namesakes] == [
        ["Secret^Anna", "Secret^Married", "Secret^Slip"],
        ["Secret^Berta"],
    ]
    assert erase(node, "42", image_id=1).objects == 3
    assert traces_of(node, ["Secret^Anna", "Secret^Married", "Secret^Slip", anna.SOPInstanceUID]) == []
    with pytest.raises(NotOnRecordError):  # as when the form is sent twice
        erase(node, "42", image_id=1)
    assert node.act(Action.RESEND, study) == "Sending 3 results again."


def test_a_copy_under_another_id_is_not_erased_before_it_is_compared(node):
    node.process(wrong := view_of("Wrong"))
    node.receive(changed(wrong, PatientID="ID-Right", PatientName="Secret^Right"))
    with pytest.raises(WhichPatientError, match="wait for its analysis"):
        erase(node, "ID-Wrong")


def test_an_erasure_hides_no_tampering_and_allows_none(node):
    node.process(view_of("Anna"), view_of("Berta"))
    erase(node, "ID-Anna")

    def set_detail(number, detail):
        with node.database.write() as transaction:
            (was,) = transaction.execute(text(f"SELECT detail FROM audit_events WHERE id = {number}")).one()
            transaction.execute(
                text(f"UPDATE audit_events SET detail = :new WHERE id = {number}"), {"new": detail}
            )
        return was

    was = set_detail(1, '{"erased": true, "sender": "ANOTHER"}')
    assert "Event 1 does not match" in verify_log(node.database).fault
    set_detail(1, was)
    assert verify_log(node.database).intact
    set_detail(2, '{"erased": true}')
    erase(node, "ID-Berta")
    assert "Event 2 does not match" in verify_log(node.database).fault


def test_an_interrupted_erasure_is_finished_later(node, monkeypatch):
    def fail(key):
        raise OSError("The store is away")

    node.process(image := view_of("Anna"))
    with monkeypatch.context() as patch, pytest.raises(UnfinishedErasureError, match="store is away"):
        patch.setattr(node.store, "delete", fail)
        erase(node, "ID-Anna")
    assert traces_of(node, all_about(image))
    assert finish_erasure(node.database, node.store) and not finish_erasure(node.database, node.store)
    assert traces_of(node, all_about(image)) == []


def test_a_file_that_will_not_go_holds_up_no_other_patients_erasure(node):
    node.process(anna := view_of("Anna"), berta := view_of("Berta"))
    ((annas,),) = node.rows("SELECT file_key FROM images WHERE id = 1")
    (node.store.root / annas).unlink()
    for key in (annas, unrelated := new_key("results")):  # a folder cannot be read or deleted, even by root
        (node.store.root / key).mkdir()
    with node.database.write() as transaction:
        transaction.insert(pending_deletions, file_key=unrelated)
    with pytest.raises(UnfinishedErasureError, match=annas):
        erase(node, "ID-Anna")
    assert any(unrelated in place for place in erase(node, "ID-Berta").out_of_reach)
    assert traces_of(node, all_about(anna, berta)) == []
    with pytest.raises(UnfinishedErasureError, match=annas):
        erase(node, "ID-Anna")
    (node.store.root / annas).rmdir()
    with pytest.raises(AlreadyErasedError):
        erase(node, "ID-Anna")
    assert node.rows("SELECT file_key FROM pending_deletions") == [(unrelated,)]
