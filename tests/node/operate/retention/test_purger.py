import json
from io import BytesIO

import pytest
from pydantic import ValidationError
from sqlalchemy import event

from node.dicom.header import read_header
from node.flow.receive.spool import has_room
from node.operate.actions import NothingToDoError, act
from node.operate.retention import purger
from node.operate.retention.purger import Purger
from node.records import Action, ResultKind
from node.settings.retention import Retention
from node.state.database.tables import headers, jobs, recalls, studies
from node.state.database.transaction import utc_now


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
        (e.actor, e.action, e.study_id, json.loads(e.detail).get("file_key")) for e in after[len(trail) :]
    ] == [
        ("retention", "image.purged", ancient.study_id, ancient.image),
        ("retention", "image.purged", old.study_id, old.image),
        ("retention", "result.purged", ancient.study_id, ancient.result),
        ("retention", "study.name_removed", ancient.study_id, None),
    ]
    run(books)
    assert books.rows("SELECT * FROM audit_events ORDER BY id") == after
    assert len(books.rows("SELECT 1 FROM images")) == 3


def test_nothing_of_a_study_at_work_goes_however_old_or_full(books, disk, monkeypatch, caplog):
    monkeypatch.setattr(purger, "_BATCH", 2)  # whole batches are held, and the search goes on past them
    held = [books.add(999) for _ in range(5)]
    done = books.add(999, commitment="committed")
    with books.database.write() as transaction:
        transaction.update(jobs, held[0].image_id, status="queued")
        transaction.update(jobs, held[1].image_id, status="running")
        transaction.update(studies, held[2].study_id, report_due_at=utc_now())
        transaction.update(studies, held[3].study_id, held_since=utc_now())
        transaction.insert(recalls, delivery_id=5)
    disk.others = disk.total
    run(books, unsent_result_days=1)
    assert [books.has(case.image, case.result) for case in held] == [[True, True]] * 5
    assert books.has(done.image, done.result) == [False, False]
    assert "may delete nothing more" in caplog.text


def test_a_waiting_result_stays_and_does_not_hold_its_image(books, disk):
    waiting = [books.add(999, status="pending"), books.add(999, status="refused")]
    waiting += [books.add(999, commitment="awaited")]
    disk.others = disk.total
    run(books, unsent_result_days=1)
    assert [books.has(case.image, case.result) for case in waiting] == [[False, True]] * 3


def test_a_capture_cannot_wait_on_a_full_disk(books, disk):
    case = books.add(999, kind=ResultKind.CAPTURE, status="refused")
    run(books)
    assert books.has(case.result) == [True]
    disk.others = disk.total
    run(books)
    assert books.has(case.result) == [False] and books.rows("SELECT status FROM deliveries") == [
        ("cancelled",)
    ]


def test_results_that_nobody_took_stay_unless_the_site_says_otherwise(books, disk):
    unsent, cancelled = books.add(999, sent=False), books.add(999, status="cancelled")
    declined = books.add(999, commitment="declined")
    disk.others = disk.total
    run(books)
    assert books.has(unsent.image, unsent.result, cancelled.result, declined.result) == [
        False,
        True,
        True,
        True,
    ]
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


def test_a_reviewed_image_never_goes_unless_the_site_says_so(books, disk):
    case = books.add(31)
    books.review(case)
    disk.others = disk.total
    run(books)
    assert books.has(case.image) == [True]
    run(books, keep_reviewed=False)
    assert books.has(case.image) == [False]


def test_a_failed_image_goes_last(books, disk):
    failed, later = books.add(5), books.add(2)
    with books.database.write() as transaction:
        transaction.update(jobs, failed.image_id, status="failed")
    disk.total = 210_000
    run(books)
    assert books.has(failed.image, later.image) == [True, False]
    disk.others = disk.total
    run(books)
    assert books.has(failed.image) == [False]


def test_name_and_birth_date_go_with_the_last_file(books):
    gone, _ = books.add(91, header={"PatientBirthDate": "19610203"}), books.add(31)
    before = read_header(BytesIO(books.rows("SELECT header FROM headers ORDER BY image_id")[0][0]))
    run(books)
    assert [bool(name) for (name,) in books.rows("SELECT patient_name FROM studies ORDER BY id")] == [
        False,
        True,
    ]
    bare, whole = (header for (header,) in books.rows("SELECT header FROM headers ORDER BY image_id"))
    assert b"Secret^" in whole and b"Secret^" not in bare and b"19610203" not in bare
    del before.PatientName, before.PatientBirthDate
    assert read_header(BytesIO(bare)) == before
    assert books.rows("SELECT study_id FROM audit_events WHERE action = 'study.name_removed'") == [
        (gone.study_id,)
    ]


def test_a_header_that_cannot_be_parsed_does_not_stop_retention(books):
    case = books.add(91)
    with books.database.write() as transaction:
        transaction.update(headers, case.image_id, header=b"Secret^Name")
    run(books)
    assert books.rows("SELECT header FROM headers") == [(b"",)]


def test_files_that_a_wrong_clock_dated_go_when_their_neighbours_do(books, monkeypatch):
    monkeypatch.setattr(purger, "_BATCH", 2)
    cases = [books.add(days) for days in (-365, -365, -365, 31, 5, 9999, -365)]
    run(books)
    assert books.has(*(case.image for case in cases)) == [False] * 4 + [True] * 3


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
    assert books.has(case.image, case.result) == [action is Action.REANALYZE, True]


def test_an_interrupted_deletion_is_on_record_and_is_finished_later(books, monkeypatch):
    case = books.add(31)

    def outage(_key):
        raise OSError("the store is away")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="away"):
        patch.setattr(books.store, "read_unchecked", outage)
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


def make_undeletable(books, key):
    """Even for root. Returns what undoes it."""
    (file := books.store.root / key).unlink()
    file.mkdir()
    return lambda: (file.rmdir(), file.touch())


def test_a_file_that_cannot_be_deleted_holds_up_no_other(books, caplog):
    stuck, other = books.add(31), books.add(31)
    mend = make_undeletable(books, stuck.image)
    run(books)
    later = books.add(31)
    run(books)
    assert books.has(stuck.image, other.image, later.image) == [True, False, False]
    assert stuck.image in caplog.text
    assert books.rows("SELECT file_key FROM pending_deletions WHERE is_refused") == [(stuck.image,)]
    mend()
    run(books)
    assert books.has(stuck.image) == [False] and not books.rows("SELECT 1 FROM pending_deletions")


def test_deletions_that_fail_do_not_make_a_lack_of_space_give_up_more_files(books, disk, monkeypatch, caplog):
    def refuse(key):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(purger, "_BATCH", 1)
    monkeypatch.setattr(books.store, "delete", refuse)
    for _ in range(3):
        books.add(5)
    disk.others = disk.total - 20e9 - 250_000  # short by less than one image
    run(books)
    run(books)
    assert books.rows("SELECT id FROM images WHERE purged_at IS NOT NULL") == [(1,)]
    assert "short of space" in caplog.text
