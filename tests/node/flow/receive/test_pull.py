"""Finding studies at DCMTK's archive, which ignores Modalities in Study."""

import subprocess
from datetime import date

import pytest

from node.cli.demo.ports import free_port
from node.flow.receive.pull import Archive, Search
from tests.support.books import Books
from tests.support.needs import need_program, wait_for
from tests.support.peers import send
from tests.support.studies import another_view, one_view


@pytest.mark.slow
def test_only_mammography_studies_are_found_by_date_and_by_patient(tmp_path):
    port, day = free_port(), {"StudyDate": "20240301"}
    (tmp_path / "archive").mkdir()
    (tmp_path / "archive.cfg").write_text(
        f"NetworkTCPPort = {port}\nMaxPDUSize = 65536\nMaxAssociations = 16\n"
        "HostTable BEGIN\nHostTable END\nVendorTable BEGIN\nVendorTable END\n"
        f"AETable BEGIN\nPACS {tmp_path / 'archive'} RW (50, 1024mb) ANY\nAETable END\n"
    )
    hers, earlier = one_view(PatientID="P1", **day), one_view(PatientID="P1", StudyDate="20220301")
    her_ct, other = (
        one_view(PatientID="P1", Modality="CT", **day),
        one_view(PatientID="P2", Modality="US", **day),
    )
    images = [hers, earlier, her_ct, other, another_view(other, **day)]
    pacs = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": port}
    with (
        subprocess.Popen([need_program("dcmqrscp"), "-c", tmp_path / "archive.cfg"]) as server,
        Books(tmp_path / "data", None, pacs) as books,
    ):
        try:
            wait_for(lambda: send(port, images, called="PACS") == [0] * 5)
            archive = Archive(books.settings, books.database, books.settings.destinations[0], "test")
            for accessions, patients, days, expected in [
                ([], [], [date(2024, 3, 1)], [hers, other]),
                ([], ["P1"], [], [hers, earlier]),
                ([], ["P1"], [date(2022, 3, 1)], [earlier]),
                ([her_ct.AccessionNumber], [], [], [her_ct]),
            ]:
                found = archive.find(Search(accessions=accessions, patients=patients, days=days))
                assert found == {each.StudyInstanceUID: each.AccessionNumber for each in expected}
        finally:
            server.kill()
