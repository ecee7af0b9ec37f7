"""A clock that was wrong, either way, costs no file and no report."""

from datetime import timedelta

from node.flow.report.completion import complete_studies
from node.operate.retention.clock import ClockWatch
from node.operate.retention.leftovers import Sweeper
from node.operate.retention.purger import Purger
from node.state.database.tables import deliveries, studies, transfers
from node.state.database.transaction import utc_now
from tests.support.clock import set_clock

YEAR = timedelta(days=365)


def test_what_was_put_off_for_a_year_is_due_again(books):
    late, quiet = books.add(commitment="awaited", commitment_asked_at=utc_now() + YEAR), books.add()
    with books.database.write() as transaction:
        transaction.update(studies, late.study_id, report_due_at=utc_now() + YEAR)
        transaction.update(studies, quiet.study_id, report_due_at=utc_now() + timedelta(seconds=120))
        transaction.insert(transfers, receiver="gone", sender="UNIT", expires_at=utc_now() + YEAR)
    ClockWatch(books.settings, books.database).work()
    with books.database.read() as connection:
        assert complete_studies(connection, utc_now(), 10) == [late.study_id]
        assert (
            connection.execute(deliveries.select().where(deliveries.c.id == 1)).one().commitment_asked_at
            < utc_now()
        )


def run_on(books, monkeypatch, ahead):
    set_clock(monkeypatch, ahead)
    ClockWatch(books.settings, books.database).work()
    list(Purger(books.settings.retention, books.database, books.store).pieces())


def days_until_it_goes(books, monkeypatch, key, start=timedelta()):
    """In steps of under a day, which are no leaps."""
    for step in range(50):
        run_on(books, monkeypatch, start + step * timedelta(hours=23))
        if books.has(key) == [False]:
            return step * 23 / 24
    return None


def test_a_leap_ahead_ages_no_file_however_long_it_lasts(books, monkeypatch):
    old, case = books.add(25), books.add()
    for ahead in (timedelta(), YEAR, YEAR + timedelta(hours=2), timedelta(), YEAR):
        run_on(books, monkeypatch, ahead)
        list(Sweeper(books.database, books.store).pieces())
        assert books.has(old.image, case.image, case.result) == [True, True, True]
    assert not books.rows("SELECT 1 FROM facts WHERE name = 'swept days'")
    assert 5 <= days_until_it_goes(books, monkeypatch, old.image, YEAR) <= 6


def test_a_node_that_first_started_in_the_past_keeps_its_files_for_their_time(books, monkeypatch):
    run_on(books, monkeypatch, -50 * YEAR)
    case = books.add()
    assert 30 <= days_until_it_goes(books, monkeypatch, case.image) <= 31


def test_a_file_that_another_machine_dated_long_ago_is_no_older_than_the_one_before(books, monkeypatch):
    first, misdated, _ = books.add(27), books.add(9999), books.add(27)
    assert 3 <= days_until_it_goes(books, monkeypatch, misdated.image) <= 4
    assert books.has(first.image) == [False]


def test_a_spell_in_the_past_puts_off_nothing_that_was_dated_rightly(books, monkeypatch):
    case = books.add(28)
    for ahead in (timedelta(), -50 * YEAR):
        run_on(books, monkeypatch, ahead)
    assert 2 <= days_until_it_goes(books, monkeypatch, case.image) <= 3
