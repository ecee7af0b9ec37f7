"""A study that has lost its name still takes images."""

from datetime import timedelta

from node.operate.retention.purger import Purger
from tests.support.clock import set_clock
from tests.support.corrections import notes_in
from tests.support.stepped import stepped_node
from tests.support.studies import another_view, evidence, one_view


def test_a_copy_recalls_nothing_and_a_late_view_is_reported_under_her_name(tmp_path, monkeypatch):
    first = one_view(PatientBirthDate="19610203")
    with stepped_node(tmp_path) as (node, pacs):
        node.process(first)
        set_clock(monkeypatch, timedelta(days=91))
        list(Purger(node.settings.retention, node.database, node.store).pieces())
        assert node.rows("SELECT patient_name FROM studies") == [("",)]
        node.process(late := another_view(first, PatientBirthDate="19610203"))
        report = pacs.results("cad-sr")[-1]
        assert evidence(report) == {first.SOPInstanceUID, late.SOPInstanceUID}
        assert (report.PatientName, report.PatientBirthDate) == (first.PatientName, "19610203")
        node.process(first)
        assert not notes_in(pacs.results()) and node.rows("SELECT held_since FROM studies") == [(None,)]
