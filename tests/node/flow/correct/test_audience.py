"""Which destination learns what, and how a study's later results follow its first."""

from datetime import timedelta

import pytest
from sqlalchemy import text

from node.audit.period import Period
from node.operate.sending import send_period
from node.operate.withdrawal import withdraw_study
from node.records import Action, Via
from node.state.database.tables import pulls
from tests.support.corrections import ALL_CLEAR, notes_in, sides_in, unrecalled
from tests.support.dicom_files import changed
from tests.support.peers import Pacs
from tests.support.stepped import small_view
from tests.support.studies import another_view, evidence, one_view, predecessors

LEFT_NOWHERE = [{"match": {"ImageLaterality": "L"}, "destinations": []}]


def go_live(node):
    sent = send_period(
        node.settings, node.database, Period.parse("2020-01", ""), destination=None, actor="test"
    )
    node.finish()
    return sent


def learns_nothing_of_the_left(pacs):
    reports = [*pacs.results("cad-sr"), *pacs.results("measurement-sr")]
    assert reports and all(
        each.SeriesDescription.endswith(": 1 not analyzed (research use)") for each in reports
    )
    assert not any("Cluster 1" in str(each) or ALL_CLEAR in str(each) for each in reports)
    return {each.SeriesDescription.split()[2] for each in pacs.results("seg")} == {"R"}


def test_no_destination_learns_the_findings_of_an_image_that_goes_nowhere(site):
    node, pacs = site
    node.restart(rules=LEFT_NOWHERE)
    study = node.process(marked := one_view(), another_view(marked))
    node.act(Action.RESEND, study, destination="pacs")
    node.act(Action.REANALYZE, study)
    assert node.rows("SELECT marks FROM v_images ORDER BY image_id") == [(1,), (0,)]
    assert learns_nothing_of_the_left(pacs)


def test_each_destination_gets_its_own_report_and_its_own_note(site):
    node, pacs = site
    with Pacs() as research:
        rules = [{"match": {"ImageLaterality": "L"}, "destinations": ["research"]}]
        node.restart(destinations=[pacs.destination(), research.destination("research")], rules=rules)
        study = node.process(marked := one_view(), another_view(marked))
        assert (
            learns_nothing_of_the_left(pacs)
            and "1 cluster" in research.results("cad-sr")[0].SeriesDescription
        )
        assert "Delivered to pacs: 3 results" in node.standing(study) and "older" not in node.standing(study)
        withdraw_study(node.database, study, actor="test")
        node.finish()
    for destination in (pacs, research):
        *taken, note = destination.results()
        assert notes_in([note]) and evidence(note) == {each.SOPInstanceUID for each in taken}


def test_later_results_follow_a_study_that_was_sent_after_a_silent_week(site):
    node, pacs = site
    node.restart(silent=True)
    study = node.process(one_view())
    node.restart(silent=False)
    assert "were not sent" in node.standing(study)
    node.act(Action.RESEND, study, destination="pacs")
    node.act(Action.REANALYZE, study)
    old, new = pacs.results("cad-sr")
    assert predecessors(new) == [old.SOPInstanceUID] and len(pacs.files) == 6
    assert "Delivered to pacs: 3 results" in node.standing(study)
    with node.database.write() as transaction:
        transaction.execute(text("DELETE FROM deliveries WHERE id > 3"))
    assert "the newest was not sent" in node.standing(study) and "Delivered" not in node.standing(study)


def test_one_command_goes_live_with_a_period_and_keeps_to_the_rules(either_site):
    node, pacs = either_site
    node.restart(silent=True, rules=LEFT_NOWHERE)
    node.process(mixed := one_view(), another_view(mixed), one_view())
    node.process(held := another_view(one_view()), another_view(held, "R", "MLO", PatientID="SECRET-other"))
    node.restart(silent=False)
    sent = go_live(node)
    assert (sent.studies, sent.results, sent.held, sent.other) == (1, 3, 1, 1)
    assert {each.StudyInstanceUID for each in pacs.results()} == {mixed.StudyInstanceUID}
    assert learns_nothing_of_the_left(pacs)
    assert (go_live(node).results, len(pacs.files)) == (0, 3)


@pytest.mark.parametrize("routed_to", [[], ["research"]])
def test_a_correction_goes_wherever_the_recalled_results_went(site, routed_to):
    node, pacs = site
    with Pacs() as research:
        destinations = [pacs.destination(), research.destination("research", results=["cad-sr"])]
        rules = [{"sender": "QC", "destinations": routed_to}, {"destinations": ["pacs"]}]
        node.restart(destinations=destinations, rules=rules)
        node.process(changed(right := small_view(), ImageLaterality="R"))
        study = node.process(right, sender="QC")
    standing = [*unrecalled(pacs.results(), "cad-sr"), *unrecalled(pacs.results(), "seg")]
    assert [sides_in(each) for each in standing] == [{right.SOPInstanceUID: "L"}] * 2
    assert len(research.files) == len(routed_to)
    assert "Also goes wherever its copy, image 1, was routed" in [
        e.summary for e in node.trace(study).timeline
    ]


@pytest.mark.parametrize("why", ["silent", "down"])
def test_a_result_replaces_nothing_where_no_earlier_one_ever_went(site, why):
    node, pacs = site
    node.restart(silent=why == "silent")
    node.couriers.clear()
    for image in (changed(right := small_view(), ImageLaterality="R"), right):
        node.receive(image)
        node.analyze()
        node.round()
    node.restart(silent=False)
    go_live(node)
    assert len(pacs.files) == 3 and not predecessors(pacs.results("cad-sr")[0])
    assert not any("eplaces" in each.SeriesDescription for each in pacs.results())


def pull(node, image):
    """Its lease runs on, as when `pull` is interrupted."""
    with node.database.write() as transaction:
        transaction.put(pulls, image.StudyInstanceUID, expires_at=transaction.now + timedelta(hours=1))
    return node.process(image, sender="ARCHIVE")


@pytest.mark.parametrize("is_silent", [False, True])
def test_a_pulled_study_is_sent_once_a_modality_sends_it_too(site, is_silent):
    node, pacs = site
    node.restart(rules=[{"sender": "upload:*", "destinations": []}])
    pull(node, image := small_view())
    node.process(image, sender="ARCHIVE")
    node.process(image, sender="upload:anna", via=Via.UPLOAD)
    assert go_live(node).pulled == 1 and not pacs.files
    node.restart(silent=is_silent)
    node.process(image)
    assert len(pacs.files) == (0 if is_silent else 3)
    node.restart(silent=False)
    assert (go_live(node).pulled, len(pacs.files)) == (0, 3)


def test_what_was_kept_on_the_node_is_sent_for_a_modality_and_not_for_a_pull(site):
    node, pacs = site
    node.restart(rules=[{"sender": "upload:*", "destinations": []}])
    node.process(image := small_view(), sender="upload:anna", via=Via.UPLOAD)
    pull(node, image)
    assert go_live(node).results == 0
    node.process(image)
    assert len(pacs.files) == 3
