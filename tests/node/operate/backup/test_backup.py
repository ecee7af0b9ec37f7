import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from node.operate.backup import create
from node.operate.backup.copying import BackupError, disposing
from node.operate.backup.create import back_up
from node.operate.backup.move import move_to_postgres
from node.operate.backup.restore import restore
from node.operate.retention.purger import Purger
from node.settings.model import Settings
from node.settings.retention import Retention
from node.state.audit_chain import GENESIS, link_hash
from node.state.database.console_tables import decisions, users
from node.state.database.opening import SQLITE_FILE, open_database
from node.state.database.tables import audit_events, images, metadata
from node.state.store.opening import WrongStoreError, pair_store
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.peers import Pacs
from tests.support.released import REASON_KINDS, unpack_backup
from tests.support.studies import one_view

on_sqlite = pytest.mark.parametrize("database_url", [None])


def contents(settings):
    with disposing(open_database(settings)) as database, database.read() as connection:
        tables = {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in metadata.sorted_tables
        }
    previous = GENESIS
    for event in tables["audit_events"]:
        assert event.hash == (previous := link_hash(previous, event._mapping))
    return tables | {"facts": sorted(tables["facts"])}


def assert_same_but_for(action, before, after):
    *trail, last = after["audit_events"]
    assert last.action == action
    assert after | {"audit_events": trail} == before


@pytest.mark.parametrize("into", ["sqlite", "postgres"])
def test_a_backup_restores_into_either_database(books, tmp_path, postgres, into):
    purged, kept = books.add(31), books.add(status="pending")
    list(Purger(Retention(), books.database, books.store).pieces())
    with books.database.write() as transaction:
        transaction.insert(users, name="Zoë", role="reader", created_at=transaction.now)
        decision = {"verdict": "accepted", "outline": [[1.5, 2]], "decided_at": transaction.now}
        transaction.insert(decisions, image_id=kept.image_id, reader="Zoë", **decision)
    before = contents(books.settings)
    assert back_up(books.settings, books.database, tmp_path / "backup", "test").files == 3
    url = postgres.new_database() if into == "postgres" else None
    restore(new := Settings(data_dir=tmp_path / "new", database=url), tmp_path / "backup", "test")
    assert_same_but_for("backup.restored", before, contents(new))
    for key in (kept.image, kept.result, purged.result, "store-id"):
        assert (new.data_dir / key).read_bytes() == books.store.read_unchecked(key)
    paths = [tmp_path / "backup", *(tmp_path / "backup").rglob("*"), *new.data_dir.rglob("*")]
    assert [p for p in paths if stat.S_IMODE(p.stat().st_mode) & 0o077 and p.name != "node.lock"] == []
    with pytest.raises(BackupError, match="never overwritten"):
        restore(new, tmp_path / "backup", "test")


def test_a_backup_of_an_earlier_release_restores(tmp_path, database_url):
    folder = unpack_backup(tmp_path)
    manifest = restore(new := Settings(data_dir=tmp_path / "new", database=database_url), folder, "test")
    tables = contents(new)
    assert [job.reason_kind for job in tables["jobs"]] == REASON_KINDS
    number, head = manifest.audit_head
    assert tables["audit_events"][number - 1].hash == head
    assert [event.action for event in tables["audit_events"][number:]] == [
        "database.migrated",
        "backup.restored",
    ]
    assert "pending" in {delivery.status for delivery in tables["deliveries"]}
    kept = [row.file_key for row in tables["images"] + tables["results"] if not row.purged_at]
    assert len(kept) == manifest.files
    assert all((new.data_dir / key).read_bytes() == (folder / key).read_bytes() for key in kept)


@on_sqlite
@pytest.mark.parametrize(
    ("harmed", "how", "message"),
    [
        ("image", "changed", "is damaged"),
        ("image", "lost", "lacks the file"),
        (SQLITE_FILE, "changed", "database is damaged"),
        ("manifest.json", "changed", "is damaged"),
        ("manifest.json", "lost", "not a finished backup"),
    ],
)
def test_a_harmed_backup_is_refused_and_a_good_one_can_follow(books, tmp_path, harmed, how, message):
    case = books.add()
    back_up(books.settings, books.database, folder := tmp_path / "backup", "test")
    good = (file := folder / (case.image if harmed == "image" else harmed)).read_bytes()
    file.unlink() if how == "lost" else file.write_bytes(good[:-5])
    with pytest.raises(BackupError, match=message):
        restore(new := Settings(data_dir=tmp_path / "new"), folder, "test")
    assert not (new.data_dir / SQLITE_FILE).exists()
    file.write_bytes(good)
    assert restore(new, folder, "test").files == 2


@on_sqlite
def test_a_backup_overwrites_nothing_and_leaves_nothing_if_it_fails(books, tmp_path, monkeypatch):
    books.add()
    with pytest.raises(BackupError, match="not empty"):
        back_up(books.settings, books.database, books.settings.data_dir, "test")
    full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    with pytest.raises(BackupError, match="MB free"):
        back_up(books.settings, books.database, tmp_path / "backup", "test")
    assert not any((tmp_path / "backup").iterdir())


def test_files_that_retention_takes_meanwhile_differ_from_damaged_ones(books, tmp_path, monkeypatch):
    old, damaged = books.add(31), books.add()
    books.store.write(damaged.image, b"rot")
    purger = Purger(Retention(), books.database, books.store)
    monkeypatch.setattr(create, "_require_room", lambda *_: list(purger.pieces()))  # after the snapshot
    manifest = back_up(books.settings, books.database, tmp_path / "backup", "test")
    assert (manifest.purged, manifest.damaged, manifest.files) == ([old.image], [damaged.image], 2)
    restore(new := Settings(data_dir=tmp_path / "new"), tmp_path / "backup", "test")
    assert [bool(image.purged_at) for image in contents(new)[images.name]] == [True, False]


@on_sqlite
def test_a_lost_database_is_restored_beside_its_store_only_on_request(books, tmp_path):
    saved = books.add()
    back_up(books.settings, books.database, tmp_path / "backup", "test")
    later = books.add()
    books.database.engine.dispose()
    (books.settings.data_dir / SQLITE_FILE).unlink()
    books.store.delete(saved.result)
    with pytest.raises(BackupError, match="--keep-store"):
        restore(books.settings, tmp_path / "backup", "test")
    restore(books.settings, tmp_path / "backup", "test", keep_store=True)
    assert all(books.has(saved.image, saved.result, later.image))
    books.store.write("store-id", b"another")
    with pytest.raises(BackupError, match="another database"):
        restore(Settings(data_dir=tmp_path / "new", store=str(books.store.root)), tmp_path / "backup", "test")


@on_sqlite
def test_the_move_keeps_every_row_even_after_a_start_that_came_too_early(books, postgres):
    books.add(), books.add(status="refused")
    before, moved = (
        contents(books.settings),
        Settings(data_dir=books.store.root, database=postgres.new_database()),
    )
    with disposing(open_database(moved, migrate=True)) as early, pytest.raises(WrongStoreError):
        pair_store(books.store, early)
    books.database.engine.dispose()
    assert move_to_postgres(moved, "test").exists()
    assert_same_but_for("database.moved", before, contents(moved))
    with disposing(open_database(books.settings, migrate=True)) as old, pytest.raises(WrongStoreError):
        pair_store(books.store, old)
    with pytest.raises(BackupError, match="moved already"):
        move_to_postgres(moved, "test")


@on_sqlite
def test_the_move_refuses_a_used_database(books, postgres, tmp_path):
    other = Settings(data_dir=tmp_path / "other", database=postgres.new_database())
    with disposing(open_database(other, migrate=True)) as database, database.write() as transaction:
        transaction.audit("node.started")
    before = contents(other)
    with pytest.raises(BackupError, match="already in use"):
        move_to_postgres(Settings(data_dir=books.store.root, database=other.database), "test")
    assert contents(other) == before
    assert (books.store.root / SQLITE_FILE).exists()


@pytest.mark.slow
def test_a_node_backed_up_under_load_comes_back_and_finishes_its_work(tmp_path, database_url, postgres):
    pacs = Pacs()  # down, so that every result is still owed
    first, more = one_view(), [one_view() for _ in range(6)]
    with Node(tmp_path / "old", database=database_url, destinations=[pacs.destination()]) as old:
        assert old.send(first) == [0]
        wait_for(lambda: len(old.rows("SELECT 1 FROM results")) == 3)
        owed = {row.sop_instance_uid for row in old.rows("SELECT * FROM results")}
        with ThreadPoolExecutor() as threads:
            made = threads.submit(old.cli, "backup", tmp_path / "backup")
            wait_for(lambda: (tmp_path / "backup").exists() or made.done())
            assert old.send(*more) == [0] * 6
        assert made.result().returncode == 0, made.result().stderr
        assert "already running" in old.cli("restore", tmp_path / "backup").stderr
    url = database_url and postgres.new_database()
    new = Node(tmp_path / "new", database=url, destinations=[pacs.destination()])
    assert new.cli("restore", tmp_path / "backup").returncode == 0
    with pacs, new:
        assert new.send(one_view()) == [0]
        new.wait_until_idle()
        assert {row.status for row in new.rows("SELECT status FROM jobs")} == {"analyzed"}
        delivered = [result.SOPInstanceUID for result in pacs.results()]
        assert owed < set(delivered)
        assert len(delivered) == 3 * len(contents(new.settings)["images"])


@pytest.mark.slow
def test_one_command_moves_a_node_to_postgres(tmp_path, postgres):
    with Pacs() as pacs, Node(tmp_path, destinations=[pacs.destination()]) as node:
        assert node.send(image := one_view()) == [0]
        node.wait_until_idle()
        assert "Name the new, empty Postgres" in node.cli("move-to-postgres").stderr
        node.configure(database=postgres.new_database())
        assert "already running" in node.cli("move-to-postgres").stderr
    assert node.cli("move-to-postgres").returncode == 0
    with pacs, Node(tmp_path, **node.sections) as node:
        assert node.send(image, one_view()) == [0, 0]
        node.wait_until_idle()
        jobs = node.rows("SELECT image_id, status FROM jobs ORDER BY 1")
        assert jobs == [(1, "analyzed"), (2, "skipped"), (3, "analyzed")]
        assert len(pacs.results()) == 6
        assert "database.moved" in {event.action for event in contents(node.settings)[audit_events.name]}
