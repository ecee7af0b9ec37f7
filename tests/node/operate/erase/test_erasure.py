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
from node.operate.erase.erasure import UnfinishedErasureError, erase_patient, finish_erasure, preview_erasure
from node.operate.erase.scope import WhichPatientError
from node.operate.holds import settle_hold
from node.operate.review.decisions import NewDecision, decide
from node.records import Action
from tests.support.corrections import QUALITY, rejection_note, traces_of, unrecalled
from tests.support.dicom_files import changed
from tests.support.stepped import small_view, stepped_node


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


def erase(node, patient_id, issuer=None):
    return erase_patient(node.settings, node.database, node.store, patient_id, issuer, actor="test")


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

    shown = preview_erasure(node.settings, node.database, node.store, "ID-Anna", None, actor="test")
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


def test_erasing_a_view_that_was_set_aside_sends_no_all_clear(site):
    node, pacs = site
    first = view_of("Anna")
    study = node.process(
        first, view_of("Anna", PatientID="ID-Temporary", StudyInstanceUID=first.StudyInstanceUID)
    )
    settle_hold(node.settings, node.database, study, patient_id="ID-Anna", actor="test")
    node.finish()
    erase(node, "ID-Temporary")
    node.finish()
    (report,) = unrecalled(pacs.results(), "cad-sr")
    assert "1 not analyzed" in report.SeriesDescription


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
