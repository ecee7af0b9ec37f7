"""Each destination gets results in the codes that it asks for, and stored results go out as they are."""

from io import BytesIO

import pytest
from pydicom import dcmread

from node.records import Action
from tests.support.peers import Pacs
from tests.support.released import unpack_site
from tests.support.stepped import stepped_node
from tests.support.studies import another_view, one_view, predecessors


def test_only_the_destination_that_asks_gets_srt_codes(tmp_path):
    with Pacs() as old, stepped_node(tmp_path) as (node, pacs):
        asking = old.destination("old", codes="SRT", seg_form="strict", results=["seg", "cad-sr", "gsps"])
        node.restart(destinations=[pacs.destination(), asking])
        node.process(marked := one_view())
        node.process(another_view(marked))
        kinds = node.rows(
            "SELECT DISTINCT kind FROM v_results JOIN v_deliveries USING (result_id) WHERE destination = 'old'"
        )
    assert sorted(kinds) == [("cad-sr-srt",), ("gsps",), ("seg-strict-srt",)]
    assert sum(b"F-01775" in file for file in old.files) == 4 and not any(
        b"129769006" in file for file in old.files
    )
    assert len(pacs.files) == 6 and not any(b"F-01775" in file for file in pacs.files)
    first, second = old.results("cad-sr")
    assert predecessors(second) == [first.SOPInstanceUID]


@pytest.mark.slow
def test_results_of_the_release_are_sent_and_resent_as_they_are(tmp_path):
    unpack_site(tmp_path)
    files = [
        dcmread(BytesIO(path.read_bytes()))
        for path in (tmp_path / "data/results").rglob("*")
        if path.is_file()
    ]
    stored = {
        each.SOPInstanceUID: each for each in files if each.PatientID in ("OLD-DELIVERED", "OLD-WAITING")
    }
    with stepped_node(tmp_path / "data") as (node, pacs):
        node.finish()
        node.act(Action.RESEND, 1)
    sent = {each.SOPInstanceUID: each for each in pacs.results() if each.PatientID != "OLD-QUEUED"}
    assert len(stored) == 6 and sent == stored
