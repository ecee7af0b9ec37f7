import errno
import os
import time
from datetime import timedelta
from uuid import uuid4

import pytest

from node.operate.retention.leftovers import IncomingSweeper, Sweeper
from node.state.database.tables import images, results
from node.state.database.transaction import utc_now
from node.state.store.folder import FolderStore


def lay(books, shelf, data=b"stray", *, days_old=5, written_days_ago=None, name=None):
    key = f"{shelf}/{utc_now() - timedelta(days=days_old):%F}/{name or uuid4().hex + '.dcm'}"
    books.store.write(key, data)
    then = time.time() - 86400 * (days_old if written_days_ago is None else written_days_ago)
    os.utime(books.store.root / key, (then, then))
    return key


def sweep(books):
    list(Sweeper(books.database, books.store).pieces())


def test_only_old_results_that_no_row_names_go(books):
    books.add(5), books.add(0)
    named, named_on_another_day, image = lay(books, "results"), lay(books, "results"), lay(books, "images")
    with books.database.write() as transaction:
        transaction.update(results, 1, file_key=named)
        transaction.update(results, 2, file_key=named_on_another_day)
        transaction.update(images, 1, file_key=image)
    stray, foreign = lay(books, "results"), lay(books, "results", name="notes.txt")
    in_flight = lay(books, "results", days_old=0)
    from_a_slow_clock = lay(books, "results", days_old=9, written_days_ago=0)
    sweep(books)
    assert all(books.has(named, named_on_another_day, image, foreign, in_flight, from_a_slow_clock))
    assert books.has(stray) == [False]
    ((detail,),) = books.rows("SELECT detail FROM audit_events WHERE action = 'leftovers.deleted'")
    assert stray in detail


def test_an_image_that_no_row_names_goes_only_if_its_very_bytes_are_on_record(books, caplog):
    copy = lay(books, "images", books.store.read_unchecked(books.add().image))
    unknown, its_result = lay(books, "images", b"acknowledged after the backup"), lay(books, "results")
    sweep(books)
    assert books.has(copy, unknown, its_result) == [False, True, True]
    assert unknown in caplog.text
    books.store.delete(unknown)
    sweep(books)
    assert books.has(its_result) == [False]


def test_a_stray_that_cannot_be_read_or_deleted_holds_up_no_other(books, monkeypatch, caplog):
    unreadable = lay(books, "images", days_old=7)
    undeletable, other = lay(books, "results", days_old=6), lay(books, "results", days_old=5)

    def refusing(act, bad_key):
        def refuse(key):
            if key == bad_key:
                raise OSError(errno.EIO, "Input/output error")
            return act(key)

        return refuse

    monkeypatch.setattr(books.store, "read_unchecked", refusing(books.store.read_unchecked, unreadable))
    monkeypatch.setattr(books.store, "delete", refusing(books.store.delete, undeletable))
    sweep(books)
    assert books.has(unreadable, undeletable, other) == [True, True, False] and unreadable in caplog.text
    assert books.rows("SELECT file_key FROM pending_deletions WHERE is_refused") == [(undeletable,)]


@pytest.mark.parametrize("is_shared", [False, True])
def test_half_written_files_go_once_no_receiver_can_own_them(tmp_path, is_shared):
    store = FolderStore(tmp_path, is_shared=is_shared)
    store.incoming.mkdir()
    stale, earlier, live = (store.incoming / f"{name}.part" for name in ("stale", "earlier", "live"))
    stale.touch(), earlier.touch()
    os.utime(stale, (0, time.time() - 3 * 3600))
    (store.incoming / "undeletable.part").mkdir()
    sweeper = IncomingSweeper(store)
    live.touch()
    sweeper.work()
    assert [file.exists() for file in (stale, earlier, live)] == [False, is_shared, True]
