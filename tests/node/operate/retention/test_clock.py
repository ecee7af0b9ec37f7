"""A clock that was briefly a year ahead costs no file and no report."""

from datetime import timedelta

from node.flow.report.completion import complete_studies
from node.operate.retention import clock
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


def test_a_leap_deletes_nothing_until_it_has_lasted(books, monkeypatch):
    case, watch = books.add(), ClockWatch(books.settings, books.database)

    def after_a_round():
        watch.work()
        list(Purger(books.settings.retention, books.database, books.store).pieces())
        list(Sweeper(books.database, books.store).pieces())
        return books.has(case.image, case.result)

    after_a_round()
    for ahead in (YEAR, timedelta()):
        set_clock(monkeypatch, ahead)
        assert after_a_round() == [True, True]
    assert not books.rows("SELECT 1 FROM facts WHERE name = 'swept days'")
    monkeypatch.setattr(clock, "DOUBT_SECONDS", 0)
    set_clock(monkeypatch, YEAR)
    assert after_a_round() == [False, False]
