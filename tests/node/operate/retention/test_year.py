"""Under default settings a small disk lasts, whatever the PACS does; and the forecast tells when it will not."""

import math
from datetime import timedelta

import pytest

from node.dicom.deflate import inflated
from node.dicom.encoding import encode_file
from node.flow.receive.spool import has_room
from node.operate.retention.forecast import Forecast, days_of_disk_left
from node.operate.retention.purger import Purger
from node.settings.retention import Retention
from node.state.database.tables import jobs
from tests.support.books import Books
from tests.support.clock import set_clock
from tests.support.needs import wait_for

CASES = {
    "no destination": {"sent": False},
    "a refused kind": {"status": "refused"},
    "an unanswered commitment": {"commitment": "awaited"},
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_year_on_a_disk_for_eight_images(tmp_path, disk, monkeypatch, case):
    """An image comes every third day. A year of their masks would not fit, were they stored plain."""
    disk.total, mask = 900_000, {"PixelData": bytes(12_500) + b"\xff" * 8000}
    with Books(tmp_path, None) as books:
        year = []
        for day in range(0, 366, 3):
            set_clock(monkeypatch, timedelta(days=day))
            year.append(books.add(content=mask, **CASES[case]))  # raises if the image is refused
            if day == 0:
                books.review(year[0])
            if day == 339:
                with books.database.write() as transaction:
                    transaction.update(jobs, year[-1].image_id, status="failed")
            list(Purger(books.settings.retention, books.database, books.store).pieces())
        assert has_room(books.store.incoming)
        assert books.has(*(each.image for each in (year[0], year[113], year[114], year[-1]))) == [
            True,
            True,
            False,
            True,
        ]
        kept = [inflated(books.store.read_unchecked(each.result)) for each in year]
        assert sum(map(len, kept)) > disk.total
        assert all(file.endswith(encode_file(mask)[-20_000:]) for file in kept)


def test_the_forecast_counts_only_what_retention_may_not_delete(books, disk):
    def days_left(**policy):
        with books.database.read() as connection:
            return days_of_disk_left(connection, Retention(**policy), books.store)

    cases = [books.add(days) for days in (8, 6, 4, 2)]
    size = (books.store.root / cases[0].image).stat().st_size
    disk.total = 1000 * size
    disk.others = disk.total - disk.total // 20 - 14 * size  # room for ten more
    assert days_left() == math.inf
    assert days_left(enabled=False) == pytest.approx(10 / 3 * 7, rel=0.02)
    books.review(cases[1])
    assert days_left() == pytest.approx(13 * 7, rel=0.02)
    disk.others = disk.total
    assert days_left() == 0
    forecast = Forecast(Retention(), books.database, books.store)
    wait_for(lambda: forecast.days_left() == 0)
