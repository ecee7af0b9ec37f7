"""The log of a study has everybody who was shown it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from benchmarks.million import accession_number, fill
from node.audit.access_log import record_search, stream_search
from node.audit.criteria import Criteria
from node.audit.events import EventQuery
from node.audit.queries import ImageQuery
from node.audit.verify import verify_on_record
from node.state.database import transaction as transactions


def events(database, **criteria):
    with database.read() as connection:
        return EventQuery(connection, Criteria(**criteria)).first_page(connection)


def lookers(database, study):
    found = events(database, accession=accession_number(study))
    return {each.actor for each in found if each.action.startswith("records.")}


def test_a_search_or_an_export_is_logged_under_just_the_studies_that_it_gave_away(database, monkeypatch):
    monkeypatch.setattr(transactions, "_RUNS_IN_EVENT", 30)
    fill(database, 840)
    assert len(list(stream_search(database, "all", ImageQuery, Criteria()))) == 840
    stream_search(database, "third", ImageQuery, Criteria(sender="MAMMO1"))
    stream_search(database, "newest", ImageQuery, Criteria(), most=5, is_export=False)
    stream_search(database, "log", EventQuery, Criteria(action="job.failed"))
    record_search(database, "hidden", "studies", Criteria(text=accession_number(100), sender="NONE"))
    assert {study: lookers(database, study) for study in (2, 99, 100, 208, 209, 210)} == {
        2: {"all", "log"},
        99: {"all", "third"},
        100: {"all", "hidden"},
        208: {"all"},
        209: {"all", "newest"},
        210: {"all", "third", "newest"},
    }
    (export,) = events(database, actor="all")
    assert (export.summary, export.detail["studies"]) == ("Exported 840 rows of the images", ["1-210"])
    assert len(events(database, actor="third")) == 3

    @given(st.sets(st.integers(1, 210)))
    def the_view_gives_back_any_set(shown):
        with database.write() as transaction:
            transaction.audit_across("records.searched", shown)
        numbers = ", ".join(str(each["id"]) for each in transaction.events)
        with database.read() as connection:
            query = text(f"SELECT study_id FROM v_event_studies WHERE event_id IN ({numbers})")
            assert sorted(connection.scalars(query)) == sorted(shown)

    the_view_gives_back_any_set()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_actor_is_found_by_the_name_alone(database):
    actors = ["user:bea", "user:beatrix", "shell:Bea", "node", "sender:upload:bea", "user:abea"]
    for actor in actors:
        record_search(database, actor, "studies", Criteria())
    beas = ["sender:upload:bea", "shell:Bea", "user:bea"]
    for typed, meant in {
        "bea": beas,
        " BEA": beas,
        "User: bea": ["user:bea"],
        "Node": ["node"],
        "be": [],
    }.items():
        assert [each.actor for each in events(database, actor=typed)] == meant


def test_a_verification_is_logged_with_its_verdict_and_mends_no_empty_log(database):
    assert not any(verify_on_record(database, "anna", None).intact for _ in range(2))
    record_search(database, "test", "studies", Criteria())
    found = verify_on_record(database, "anna", None)
    assert found.intact and not found.has_kept_head
    assert verify_on_record(database, "anna", found.head).has_kept_head
    assert not verify_on_record(database, "anna", f"9:{'a' * 64}").intact
    failed, *passed = events(database, actor="anna")
    assert [each.action for each in passed] == ["log.verified"] * 2
    assert failed.action == "log.verification_failed" and "cut off" in failed.summary
