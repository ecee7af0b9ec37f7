"""The node says that it is well only when it is."""

import html
import re
import shutil
import threading
from datetime import timedelta
from pathlib import Path

import anyio
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from benchmarks.million import fill
from node.flow.receive import readiness
from node.flow.receive.spool import OutOfResourcesError
from node.records import Via
from node.state.database.opening import SQLITE_FILE
from node.state.database.tables import images, pending_deletions, studies
from node.state.database.transaction import utc_now
from node.state.store.opening import WrongStoreError, pair_store
from node.web import health
from node.web.server import PatientApp
from tests.support.books import Books
from tests.support.console import add_accounts, sign_in

ROOT = Path(__file__).parents[3]
PACS = {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": 1}


def values_in(body):
    return {
        (each.name.removeprefix("mammonode_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(body)
        for each in family.samples
    }


def test_a_health_check_leaves_no_file_and_no_event(bare, database_url):
    site, client = bare(database=database_url)
    assert client().get("/health").json() == {"status": "ok", "faults": []}
    assert not [*site.store.root.glob("images/*/*"), *site.store.incoming.iterdir()]
    with site.database.read() as connection:
        assert not connection.exec_driver_sql("SELECT 1 FROM audit_events").all()


@pytest.mark.parametrize(
    ("harm", "fault"),
    [
        ("deleted database", "deleted or replaced"),
        ("read-only database", "database is out of reach, full or read-only"),
        ("images cannot be written", "store is out of reach, full or read-only"),
        ("results cannot be written", "takes images, and no results"),
        ("unmounted store", "store is out of reach, full or read-only"),
        ("full disk", "nearly full"),
    ],
)
def test_health_fails_when_receiving_would(bare, monkeypatch, harm, fault):
    site, client = bare()
    add_accounts(site.database)
    admin = sign_in(client(), "administrator")
    if harm == "deleted database":
        (site.settings.data_dir / SQLITE_FILE).unlink()
    elif harm == "read-only database":
        with site.database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA query_only=ON")
    elif harm.endswith("cannot be written"):
        (site.store.root / harm.split()[0]).touch()
    elif harm == "unmounted store":
        (site.store.root / "store-id").unlink()
        shutil.rmtree(site.store.incoming)
    else:
        monkeypatch.setattr(readiness, "has_room", lambda _: False)
    response = client().get("/health")
    (told,) = response.json()["faults"]
    assert response.status_code == 503 and fault in told and str(site.settings.data_dir) not in told
    assert values_in(client().get("/metrics").text)["can_receive",] == 0
    assert told in html.unescape(admin.get("/").text)


def test_health_and_receiving_agree_on_a_store_without_its_id(tmp_path):
    def faults():
        return readiness.receiving_faults(books.database, books.store)

    with Books(tmp_path, None) as books:
        books.add()
        identity, file = books.store.identity(), tmp_path / "store-id"
        for notice_it in (faults, books.add, lambda: pair_store(books.store, books.database)):
            file.unlink()
            notice_it()
            assert books.store.identity() == identity and faults() == []
        file.unlink()
        shutil.rmtree(tmp_path / "images")  # as in a folder that was used before a disk was mounted on it
        assert faults() == ["The store is out of reach, full or read-only"]
        with pytest.raises(OutOfResourcesError):
            books.add()
        with pytest.raises(WrongStoreError):
            pair_store(books.store, books.database)


def test_only_those_who_upload_are_no_senders_to_watch(bare):
    site, client = bare()
    fill(site.database, 2, days=1)
    with site.database.write() as transaction:
        transaction.update(images, 1, sender="upload:TITLE")
        transaction.update(images, 2, sender="anna", via=Via.UPLOAD)
    watched = [key[1:] for key in values_in(client().get("/metrics").text) if key[0].startswith("sender_")]
    assert watched == [("upload:TITLE",)]


def test_a_console_that_starts_without_its_database_says_so_until_it_is_back(bare):
    site, _ = bare()
    site.database.engine.dispose()
    moved = (file := site.settings.data_dir / SQLITE_FILE).rename(file.with_name("away"))
    probe = TestClient(PatientApp(site))
    assert (probe.get("/health").status_code, probe.get("/health").json()["status"]) == (503, "failing")
    moved.rename(file)
    assert probe.get("/health").json() == {"status": "ok", "faults": []}


def test_a_store_that_hangs_fails_it_and_is_tried_by_one_thread(bare, monkeypatch):
    site, _ = bare()
    released, tries = threading.Event(), []
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.5)
    monkeypatch.setattr(site.store, "identity", lambda: tries.append(1) or released.wait(60))

    async def ask_thrice():
        try:
            return [await site.health.faults() for _ in range(3)]
        finally:
            released.set()

    assert anyio.run(ask_thrice) == [["The database or the store does not answer"]] * 3
    assert len(tries) <= 1


def test_from_elsewhere_the_metrics_need_a_token_that_can_do_nothing_else(bare):
    site, client = bare()
    tokens = {
        role: {"Authorization": f"Bearer {token}"} for role, token in add_accounts(site.database).items()
    }
    far = client("192.0.2.7")
    assert far.get("/metrics").status_code == 401 and far.get("/health").is_success
    assert client().get("/metrics", headers={"X-Forwarded-For": "192.0.2.7"}).status_code == 401
    assert far.get("/metrics", headers=tokens["sender"]).status_code == 403
    assert far.get("/metrics", headers=tokens["monitor"]).is_success
    assert far.get("/api/studies", headers=tokens["monitor"]).status_code == 403


def test_behind_a_proxy_on_this_machine_loopback_proves_nothing(bare):
    _, client = bare(web={"proxy": "127.0.0.1", "url": "https://cad.example.org"})
    assert client().get("/metrics").status_code == 401


def test_overdue_reports_and_unanswered_commitments_show(bare, database_url):
    site, client = bare(database=database_url, destinations=[PACS | {"commitment": True}])
    fill(site.database, 40, days=1)
    with site.database.write() as transaction:
        transaction.update(studies, 1, report_due_at=utc_now() - timedelta(hours=1))
        transaction.update(studies, 2, held_since=utc_now())
        for key, is_refused in (("stuck", True), ("about to go", False)):
            transaction.insert(pending_deletions, file_key=key, is_refused=is_refused)
        run = transaction.connection.exec_driver_sql
        run("UPDATE deliveries SET commitment = 'awaited' WHERE id IN (20, 40)")
        run("UPDATE deliveries SET commitment = 'declined' WHERE id = 4")
    values = values_in(client().get("/metrics").text)
    assert values["overdue_report_seconds",] == pytest.approx(3600, abs=120)
    assert values["oldest_awaited_commitment_seconds", "pacs"] == pytest.approx(13 * 3600, abs=120)
    assert (values["commitments_awaited", "pacs"], values["commitments_declined", "pacs"]) == (2, 1)
    assert values["held_studies",] == values["undeletable_files",] == values["can_receive",] == 1


def test_a_file_that_the_node_lost_counts_as_no_refusal(bare):
    site, client = bare(destinations=[PACS])
    fill(site.database, 40, days=1)
    with site.database.write() as transaction:
        run = transaction.connection.exec_driver_sql
        run("UPDATE deliveries SET status = 'refused', is_file_lost = id < 40 WHERE id IN (4, 20, 40)")
    values = values_in(client().get("/metrics").text)
    assert (values["deliveries_refused", "pacs"], values["deliveries_lost", "pacs"]) == (1, 2)


def test_metrics_follow_the_queue_and_have_what_the_alerts_and_the_manual_name(bare):
    site, client = bare(destinations=[PACS])
    fill(site.database, 40, days=1)
    with site.database.write() as transaction:
        run = transaction.connection.exec_driver_sql
        run("UPDATE jobs SET status = 'queued', analysis_id = NULL WHERE image_id IN (20, 40)")
        run("UPDATE deliveries SET status = 'refused' WHERE id = 40")
    body = client().get("/metrics").text
    values = values_in(body)
    assert values["oldest_waiting_job_seconds", "normal"] == pytest.approx(13 * 3600, abs=120)
    assert values["oldest_waiting_delivery_seconds", "pacs"] == pytest.approx(3600, abs=120)
    assert (values["jobs", "queued"], values["received_total",], values["deliveries_refused", "pacs"]) == (
        2,
        40,
        1,
    )
    assert values["unit_images_total", "ROOM1"] == 12 and not re.search(r"Family|A1000|\"P\d", body)
    offered = set(re.findall(r"# TYPE (\w+)", body))
    assert set(re.findall(r"(?<!:)mammonode_\w+", (ROOT / "config/alerts.yml").read_text())) <= offered
    assert set(re.findall(r"`(mammonode_\w+)", (ROOT / "docs/api.md").read_text())) == offered
