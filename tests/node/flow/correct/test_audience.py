"""Which destination learns what, and how a study's later results follow its first."""

from sqlalchemy import text

from node.audit.period import Period
from node.operate.sending import send_period
from node.operate.withdrawal import withdraw_study
from node.records import Action
from tests.support.corrections import ALL_CLEAR, notes_in
from tests.support.peers import Pacs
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
