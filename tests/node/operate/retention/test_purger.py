import json
import shutil
from types import SimpleNamespace

import pytest
from pydantic import ValidationError
from sqlalchemy import event

from node.flow.receive.spool import has_room
from node.operate.actions import NothingToDoError, act
from node.operate.retention import purger
from node.operate.retention.purger import Purger
from node.records import Action
from node.settings.retention import Retention
from node.state.database.console_tables import decisions
from node.state.database.tables import jobs, studies
from node.state.database.transaction import utc_now


@pytest.fixture(autouse=True)
def disk(monkeypatch):
    """A disk that holds the store's files and `others`, which a test sets."""

    def usage(folder):
        root = folder.parent if folder.name == "incoming" else folder
        used = disk.others + sum(file.stat().st_size for file in root.rglob("*.dcm"))
        return SimpleNamespace(total=disk.total, free=disk.total - used)

    disk = SimpleNamespace(total=10**12, others=0)
    monkeypatch.setattr(shutil, "disk_usage", usage)
    return disk


def run(books, **policy):
    list(Purger(Retention(**policy), books.database, books.store).pieces())


def test_files_go_by_age_and_their_rows_and_trail_stay(books):
    ancient, old, recent = books.add(91), books.add(31), books.add(29)
    trail = books.rows("SELECT * FROM audit_events ORDER BY id")
    run(books)
    assert books.has(ancient.image, old.image, recent.image) == [False, False, True]
    assert books.has(ancient.result, old.result, recent.result) == [False, True, True]
    after = books.rows("SELECT * FROM audit_events ORDER BY id")
    assert after[: len(trail)] == trail
    assert [
        (e.actor, e.action, e.study_id, json.loads(e.detail)["file_key"]) for e in after[len(trail) :]
    ] == [
        ("retention", "image.purged", ancient.study_id, ancient.image),
        ("retention", "image.purged", old.study_id, old.image),
        ("retention", "result.purged", ancient.study_id, ancient.result),
    ]
    run(books)
    assert books.rows("SELECT * FROM audit_events ORDER BY id") == after
    assert len(books.rows("SELECT 1 FROM images")) == 3


def test_nothing_with_work_outstanding_goes_however_old_or_full(books, disk, monkeypatch, caplog):
    monkeypatch.setattr(purger, "_BATCH", 2)  # whole batches are held, and the search goes on past them
    held = [books.add(999, status="pending"), books.add(999, status="refused")]
    held += [books.add(999, commitment="awaited"), *(books.add(999) for _ in range(3))]
    done = books.add(999, commitment="committed")
    with books.database.write() as transaction:
        transaction.update(jobs, held[3].image_id, status="queued")
        transaction.update(jobs, held[4].image_id, status="running")
        transaction.update(studies, held[5].study_id, report_due_at=utc_now())
    disk.others = disk.total
    run(books, unsent_result_days=1)
    assert [books.has(case.image, case.result) for case in held] == [[True, True]] * 6
    assert books.has(done.image, done.result) == [False, False]
    assert "may delete nothing more" in caplog.text


def test_results_that_nobody_took_stay_unless_the_site_says_otherwise(books, disk):
    unsent, cancelled = books.add(999, sent=False), books.add(999, status="cancelled")
    disk.others = disk.total
    run(books)
    assert books.has(unsent.image, unsent.result, cancelled.result) == [False, True, True]
    run(books, unsent_result_days=365)
    assert books.has(unsent.result, cancelled.result) == [False, False]


@pytest.mark.parametrize("policy", [{}, {"min_free_gb": 0}])
def test_a_disk_full_of_finished_work_is_freed_oldest_first_and_no_further(books, disk, policy):
    cases = [books.add(days) for days in (5, 4, 3, 2)]
    disk.total = 415_000
    assert not has_room(books.store.incoming)
    run(books, **policy)
    assert has_room(books.store.incoming)
    assert books.has(*(case.image for case in cases)) == [False, True, True, True]
    assert all(books.has(*(case.result for case in cases)))


def test_other_files_cannot_push_out_the_last_day(books, disk):
    yesterday, today = books.add(1.1), books.add(0.9)
    disk.others = disk.total
    run(books)
    assert books.has(yesterday.image, today.image, today.result) == [False, True, True]


def test_a_reviewed_image_goes_for_space_but_not_by_age(books, disk):
    case = books.add(31)
    with books.database.write() as transaction:
        decision = {"verdict": "accepted", "outline": [], "reader": "r", "decided_at": utc_now()}
        transaction.insert(decisions, image_id=case.image_id, **decision)
    run(books)
    assert books.has(case.image) == [True]
    disk.others = disk.total
    run(books)
    assert books.has(case.image) == [False]


def test_it_can_be_switched_off(books, disk):
    case = books.add(999)
    disk.others = disk.total
    run(books, enabled=False)
    assert books.has(case.image, case.result) == [True, True]


@pytest.mark.parametrize("action", [Action.REANALYZE, Action.RESEND])
def test_an_action_between_the_search_and_the_deletion_wins(books, monkeypatch, action):
    case, purge = books.add(999), Purger._purge

    def act_first(*arguments):
        act(books.settings, books.database, action, actor="test", study_id=case.study_id)
        purge(*arguments)

    monkeypatch.setattr(Purger, "_purge", act_first)
    run(books)
    assert books.has(case.image, case.result) == [True, True]


def test_an_interrupted_deletion_is_on_record_and_is_finished_later(books, monkeypatch):
    case = books.add(31)

    def outage(_key):
        raise OSError("the store is away")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="away"):
        patch.setattr(books.store, "delete", outage)
        run(books)
    with pytest.raises(NothingToDoError):
        act(books.settings, books.database, Action.REANALYZE, actor="test", study_id=case.study_id)
    assert books.has(case.image) == [True]
    assert books.rows("SELECT file_key FROM pending_deletions") == [(case.image,)]
    run(books)
    assert books.has(case.image) == [False]
    assert not books.rows("SELECT 1 FROM pending_deletions")


@pytest.mark.parametrize("database_url", [None])
def test_a_round_does_not_read_what_is_already_purged(books):
    def instructions():
        counted = []

        def count(connection, *_):
            connection.set_progress_handler(lambda: counted.append(1), 10)

        event.listen(books.database.engine, "checkout", count)
        run(books)
        event.remove(books.database.engine, "checkout", count)
        return len(counted)

    books.add(31)
    run(books)
    few = instructions()
    columns = ", ".join(row.name for row in books.rows("PRAGMA table_info(images)") if row.name != "id")
    with books.database.write() as transaction:
        transaction.connection.exec_driver_sql("UPDATE images SET is_current = 0")
        for _ in range(14):
            transaction.connection.exec_driver_sql(
                f"INSERT INTO images ({columns}) SELECT {columns} FROM images"
            )
    assert instructions() <= 2 * few


@pytest.mark.parametrize("days", [0, -1, True, "", float("inf")])
def test_an_age_that_could_be_misread_is_refused(days):
    with pytest.raises(ValidationError, match="image_days"):
        Retention(image_days=days)
