"""A data folder and a backup of release 0.2.0 open whole on both databases, and the work in them goes on."""

from io import BytesIO

import pytest
from pydicom import dcmread
from sqlalchemy import inspect

from node.audit.period import Period
from node.audit.reconcile import reconcile
from node.audit.verify import verify_log
from node.operate.backup.copying import disposing
from node.operate.backup.restore import restore
from node.operate.erase.erasure import erase_patient
from node.operate.holds import settle_hold
from node.operate.requests import NothingToDoError
from node.records import Action
from node.settings.model import Settings
from node.state.database.opening import connect, open_database
from node.web.accounts.tokens import bearer_of
from node.web.accounts.users import check_password
from tests.support.console import PASSWORD
from tests.support.corrections import notes_in, sides_in, traces_of
from tests.support.released import move_into_postgres, unpack_site
from tests.support.stepped import stepped_node
from tests.support.studies import evidence

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["data", "backup"])
def test_what_the_release_stored_opens_whole_and_can_be_corrected_and_erased(tmp_path, database_url, source):
    heads, token = unpack_site(tmp_path)
    folder = tmp_path / ("data" if source == "data" else "restored")
    if source == "backup":
        restore(Settings(data_dir=folder, database=database_url), tmp_path / "backup", "test")
    elif database_url:
        move_into_postgres(folder, database_url)
    with stepped_node(folder, database_url) as (node, pacs):
        statuses = [row.status for row in node.rows("SELECT status FROM v_images ORDER BY image_id")]
        assert statuses == [*["analyzed"] * 3, "skipped", "failed", "analyzed", "queued"]
        assert node.rows("SELECT image_id, verdict, reader FROM v_decisions") == [
            (1, "accepted", "user:reader")
        ]
        assert node.rows("SELECT decision_id, analysis_id, mark FROM v_decision_history") == [(1, 1, 1)]
        assert check_password(node.database, "reader", PASSWORD)[0]
        assert bearer_of(node.database, token).name == "auditor"
        node.finish()
        assert sorted(each.PatientID for each in pacs.results()) == ["OLD-QUEUED"] * 3 + ["OLD-WAITING"] * 3

        (stored,) = node.rows("SELECT file_key, sha256 FROM images WHERE id = 4")
        node.process(corrected := dcmread(BytesIO(node.store.read(*stored))))
        assert sides_in(pacs.results("cad-sr")[-1]) == {corrected.SOPInstanceUID: "L"}
        with pytest.raises(NothingToDoError, match="held"):
            node.act(Action.RESEND, 3)
        settle_hold(node.settings, node.database, 3, actor="test", patient_id="OLD-SURVIVOR")
        node.finish()
        assert [each.PatientID for each in pacs.results()[10:]] == ["OLD-SURVIVOR"] * 4
        assert [len(evidence(note)) for note in notes_in(pacs.results())] == [3, 3]

        hers = [
            "OLD-DELIVERED",
            "old-delivered",
            "Delivered^Released",
            "ACC-DELIVERED",
            "19610203",
            "2.25.999001",
        ]
        assert len(traces_of(node, hers)) >= len(hers)
        erase_patient(node.settings, node.database, node.store, "OLD-DELIVERED", None, actor="test")
        assert traces_of(node, hers) == []
        assert all(verify_log(node.database, head).intact for head in heads)
        with node.database.read() as connection:
            assert reconcile(connection, Period()).adds_up


def test_a_sites_own_views_and_grants_outlast_the_upgrade(tmp_path, database_url):
    unpack_site(tmp_path)
    settings = Settings(data_dir=tmp_path / "data", database=database_url)
    if database_url:
        move_into_postgres(settings.data_dir, database_url)
    with disposing(connect(settings)) as database, database.write() as transaction:
        run, views = transaction.connection.exec_driver_sql, inspect(transaction.connection).get_view_names()
        for view in views:
            run(f"CREATE VIEW own_{view} AS SELECT * FROM {view}")
            if database_url:
                run(f"GRANT SELECT ON {view} TO PUBLIC")
    assert {"v_images", "v_analyses", "v_decisions"} < set(views)
    with disposing(open_database(settings, migrate=True)) as database, database.read() as connection:
        run = connection.exec_driver_sql
        for view in views:
            assert run(f"SELECT count(*) FROM own_{view}").scalar()
            assert (
                not database_url or run(f"SELECT has_table_privilege('public', '{view}', 'SELECT')").scalar()
            )
