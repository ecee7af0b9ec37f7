"""Searches, reconciliation and the documented views, on a filled database of each kind."""

import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, inspect, text, update

from benchmarks.million import accession_number, fill, image_uid, patient_id
from node.audit import queries
from node.audit.criteria import Criteria
from node.audit.drift import marks_per_day
from node.audit.events import EventQuery
from node.audit.period import Period, PeriodError
from node.audit.queries import ImageQuery
from node.audit.reconcile import reconcile
from node.flow.dispatch.daily_marks import count_marks
from node.records import Status
from node.settings.model import Settings
from node.state.database.opening import open_database
from node.state.database.tables import deliveries, images, jobs, studies
from node.state.database.transaction import utc_now

COUNT, DAYS = 420, 30
MANUAL = (Path(__file__).parents[3] / "docs/audit.md").read_text()


@pytest.fixture(scope="module")
def filled(module_database_url, tmp_path_factory):
    database = open_database(
        Settings(data_dir=tmp_path_factory.mktemp("filled"), database=module_database_url), migrate=True
    )
    fill(database, COUNT, DAYS)
    with database.write() as transaction:
        transaction.update(studies, 7, patient_name="Müller-O'Neil^Änne")
        transaction.update(studies, 8, patient_name="STRAUSS^LUKASZ=山田^太郎", accession_number="a77x")
        transaction.execute(update(studies).where(studies.c.id % 3 == 0).values(score=None))
        transaction.execute(update(studies).where(studies.c.id % 3 == 1).values(score=0.5))
        transaction.update(images, 400, study_id=2)  # a late image, so that studies interleave
        transaction.execute(update(deliveries).where(deliveries.c.id == 8).values(status="refused"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(queries, "_BATCH", 37)
        patch.setattr(queries, "_FEW_IMAGES", 100)
        yield database
    database.engine.dispose()


def found(database, kind=ImageQuery, **criteria):
    with database.read() as connection:
        query = kind(connection, Criteria(**criteria))
        first_page = query.first_page(connection)
    return list(query.stream(database, first_page))


def days_ago(days):
    return None if days is None else utc_now() - timedelta(days=days)


periods = st.builds(
    lambda start, end: Period(days_ago(start), days_ago(end)),
    st.none() | st.integers(10, 40),
    st.none() | st.integers(0, 9),
)


def within(period, moment):
    return (period.start or moment) <= moment and (not period.end or moment < period.end)


@given(
    sender=st.sampled_from(["", "MAMMO1", "NONE"]), status=st.none() | st.sampled_from(Status), period=periods
)
def test_any_search_gives_what_a_plain_filter_does(filled, sender, status, period):
    everything = found(filled)
    assert [row.id for row in everything] == list(range(COUNT, 0, -1))
    expected = [
        row
        for row in everything
        if sender in ("", row.sender) and status in (None, row.status) and within(period, row.received_at)
    ]
    assert found(filled, sender=sender, status=status, period=period) == expected
    listed, before = [], None
    with filled.read() as connection:
        query = ImageQuery(connection, Criteria(sender=sender, status=status, period=period))
        while page := query.studies(connection, before, 20):
            listed += page
            before = page[listed[-1]]
    assert listed == list(dict.fromkeys(row.study_id for row in expected))

    ranked = []
    with filled.read() as connection:
        scores = dict(connection.execute(text("SELECT study_id, coalesce(score, -1) FROM v_studies")).all())
        while page := query.studies_by_score(connection, ranked[-1] if ranked else None, 20):
            ranked += page
    assert ranked == sorted(listed, key=lambda number: (scores[number], number), reverse=True)


@given(
    action=st.sampled_from(["", "job.skipped", "image.received"]),
    actor=st.sampled_from(["", "node", "sender:MAMMO2"]),
    period=periods,
)
def test_events_are_paged_without_loss_or_repeat(filled, action, actor, period):
    everything = found(filled, EventQuery)
    assert sorted(event.id for event in everything) == list(range(1, 3 * COUNT + 1))
    expected = [
        e for e in everything if action in ("", e.action) and actor in ("", e.actor) and within(period, e.at)
    ]
    assert found(filled, EventQuery, action=action, actor=actor, period=period) == expected


@pytest.mark.parametrize(
    ("criteria", "image_ids"),
    [
        ({"accession": accession_number(3)}, [12, 11, 10, 9]),
        ({"accession": f"\u00a0{accession_number(3).lower()}\u200b\r\n"}, [12, 11, 10, 9]),
        ({"patient": patient_id(3), "status": Status.FAILED}, []),
        ({"uid": image_uid(10)}, [10]),
        ({"text": image_uid(10)}, [12, 11, 10, 9]),
        ({"text": "änne, müller"}, [28, 27, 26, 25]),
        ({"text": "O'NEIL"}, [28, 27, 26, 25]),
        *(
            ({"text": typed}, [28, 27, 26, 25])
            for typed in (
                "Muller",
                "mueller",
                "Mu\u0308ller",
                "ONeil",
                "O\u2019Neil",
                "o neil anne",
                "O\u00b4Neil",
            )
        ),
        *(
            ({"text": typed}, [32, 31, 30, 29])
            for typed in ("Strauß, Łukasz", "山田\u3000太郎", "A77X", "a77X")
        ),
        ({"text": "neilanne"}, []),
        ({"text": "%"}, []),
        ({"text": "^"}, []),
        ({"uid": "1\0' OR 1=1 --"}, []),
        ({"undelivered": True}, [400, 8, 7, 6, 5]),
    ],
)
def test_identifiers_as_people_type_them(filled, criteria, image_ids):
    assert [row.id for row in found(filled, **criteria)] == image_ids


def test_a_result_uid_leads_to_its_study(filled):
    with filled.read() as connection:
        uid = connection.scalar(
            text("SELECT result_uid FROM v_results WHERE study_id = 9 AND kind = 'cad-sr'")
        )
    assert {event.study_id for event in found(filled, EventQuery, uid=uid)} == {9}


@given(period=periods)
def test_a_reconciliation_counts_what_the_list_shows(filled, period):
    statuses = [row.status for row in found(filled, period=period)]
    with filled.read() as connection:
        counts = reconcile(connection, period)
    assert counts.adds_up and counts.received == counts.logged == len(statuses)
    assert [counts.analyzed, counts.skipped, counts.failed] == [
        statuses.count(s) for s in ("analyzed", "skipped", "failed")
    ]


def test_a_reconciliation_fails_when_a_job_or_a_receipt_is_missing(filled):
    changes = {
        delete(jobs).where(jobs.c.image_id == 410): False,
        update(images).where(images.c.id == 410).values(received_at=days_ago(100)): False,
        update(jobs).where(jobs.c.image_id == 410).values(status="queued"): True,
    }
    for change, adds_up in changes.items():
        with filled.engine.connect() as connection:  # never committed
            connection.execute(change)
            counts = reconcile(connection, Period(days_ago(10)))
        assert (counts.adds_up, counts.waiting) == (adds_up, int(adds_up))


def test_a_clock_that_was_set_back_does_not_upset_the_counts(filled):
    with filled.engine.connect() as connection:
        connection.execute(update(images).where(images.c.id == 207).values(received_at=days_ago(100)))
        counts = reconcile(connection, Period(days_ago(40)))
    assert (counts.received, counts.failed, counts.analyzed + counts.skipped) == (COUNT - 1, 2, COUNT - 3)


def test_marks_are_summed_by_unit_and_day(database):
    with database.write() as transaction:
        for unit, marks in [("A", 1), ("B", 0), ("A", 2)]:
            count_marks(transaction, "1.2", unit, marks)
    today = str(transaction.now.date())
    with database.read() as connection:
        days = marks_per_day(connection, Period.parse(today, today))
        assert (
            marks_per_day(connection, replace(Period.parse(today, today), end=transaction.now - timedelta(1)))
            == []
        )
    assert [(day.unit, day.images, day.marks_per_image) for day in days] == [("A", 2, 1.5), ("B", 1, 0)]


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("2024-02", "2024-02", "2024-02-01T00:00", "2024-03-01T00:00"),
        ("2024-12", " 2024-12 ", "2024-12-01T00:00", "2025-01-01T00:00"),
        ("20240229", "2024-02-29", "2024-02-29T00:00", "2024-03-01T00:00"),
        ("2024-02-29 08:30", "2024-02-29T12:00+02:00", "2024-02-29T08:30", "2024-02-29T10:00"),
    ],
)
def test_a_month_or_a_day_counts_whole(since, until, start, end):
    period = Period.parse(since, until)
    assert (f"{period.start:%Y-%m-%dT%H:%M%z}", f"{period.end:%Y-%m-%dT%H:%M%z}") == (
        f"{start}+0000",
        f"{end}+0000",
    )


@pytest.mark.parametrize(
    "pair", [("01/02/2025", ""), ("2025-13", ""), ("", "9999-12-31"), ("2025-02", "2025-01")]
)
def test_an_unclear_period_is_refused(pair):
    with pytest.raises(PeriodError):
        Period.parse(*pair)


def test_the_manual_lists_each_view_with_its_columns(filled):
    documented = {
        name: re.findall(r"\w+", columns)
        for name, columns in re.findall(r"\| `(v_\w+)` \|.*\| (.*) \|", MANUAL)
    }
    inspector = inspect(filled.engine)
    assert documented == {
        view: [column["name"] for column in inspector.get_columns(view)]
        for view in inspector.get_view_names()
    }
