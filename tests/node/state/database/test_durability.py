"""A commit that would be lost is refused, and no setting of the server breaks the audit chain."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import event

from node.audit.verify import verify_log
from node.operate.backup.copying import disposing
from node.service.preflight import check_storage
from node.settings.model import Settings
from node.state.database.base import OUTAGES
from node.state.database.opening import SQLITE_FILE, DatabaseUnusableError, open_database


def note(database, times=1):
    for _ in range(times):
        with database.write() as transaction:
            transaction.audit("a.test")


def with_default(postgres, setting):
    url = postgres.new_database()
    open_database(Settings(database=url), migrate=True).engine.dispose()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
    return Settings(database=url)


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writers_take_turns_whatever_the_default_isolation(postgres, level):
    settings = with_default(postgres, f"default_transaction_isolation = '{level}'")
    with disposing(open_database(settings)) as one, disposing(open_database(settings)) as other:
        with ThreadPoolExecutor() as threads:
            list(threads.map(note, [one, other], [40, 40]))
        assert verify_log(one).events == 80


def test_a_read_only_database_is_a_clear_error_at_the_start(postgres):
    settings = with_default(postgres, "default_transaction_read_only = on")
    with pytest.raises(DatabaseUnusableError, match="read-only"):
        open_database(settings, migrate=True)
    assert "database: it is read-only" in check_storage(settings)


@pytest.mark.parametrize("suffix", ["", "-wal"])
@pytest.mark.parametrize("harm", ["deleted", "replaced", "deleted during the commit"])
def test_no_commit_to_a_lost_sqlite_file_succeeds(tmp_path, suffix, harm):
    folder = tmp_path / "100% odd? #name"
    with disposing(open_database(Settings(data_dir=folder), migrate=True)) as database:
        note(database)
        file = folder / f"{SQLITE_FILE}{suffix}"
        if harm == "deleted during the commit":
            event.listen(database.engine, "commit", lambda _: file.unlink())
        else:
            file.unlink()
        if harm == "replaced":
            file.touch()
        with pytest.raises(OUTAGES, match="deleted or replaced"):
            note(database)


def test_a_lost_sqlite_file_is_not_made_anew(tmp_path):
    database = open_database(Settings(data_dir=tmp_path), migrate=True)
    database.engine.dispose()
    (tmp_path / SQLITE_FILE).unlink()
    with pytest.raises(OUTAGES):
        note(database)
    assert not (tmp_path / SQLITE_FILE).exists()
