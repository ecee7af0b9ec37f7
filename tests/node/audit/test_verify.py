"""Whoever can write to the database can drop its triggers, so these tests do too."""

import tracemalloc

import pytest
from sqlalchemy import delete, select, text

from node.audit import verify
from node.audit.verify import BadHeadError, verify_log
from node.state.database.tables import audit_events


def log(database, count):
    with database.write("user:anna") as transaction:
        for number in range(count):
            transaction.audit("study.viewed", study_id=number, note="ünïcode")


def tamper(database, *statements):
    drops = {
        "sqlite": [f"DROP TRIGGER IF EXISTS audit_events_no_{verb}" for verb in ("update", "delete")],
        "postgresql": [
            f"DROP TRIGGER IF EXISTS audit_events_{name} ON audit_events"
            for name in ("append_only", "only_erasure")
        ],
    }
    with database.engine.begin() as connection:
        for statement in [*drops[database.engine.dialect.name], *statements]:
            connection.execute(text(statement) if isinstance(statement, str) else statement)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(verify, "_BATCH", 4)


def test_every_kind_of_tampering_is_found_at_its_event(database):
    log(database, 12)
    with database.read() as connection:
        sound = [row._asdict() for row in connection.execute(select(audit_events))]
    edits = {
        "actor": "'user:bob'",
        "action": "'study.hidden'",
        "at": "'2001-01-01 00:00:00.000000'",
        "study_id": "NULL",
        "image_id": "9",
        "detail": "'{}'",
        "hash": f"'{'0' * 64}'",
    }
    cases = [
        ([f"UPDATE audit_events SET {name} = {value} WHERE id = 5"], "Event 5 does not")
        for name, value in edits.items()
    ]
    swap = [f"UPDATE audit_events SET id = {new} WHERE id = {old}" for old, new in ((4, 99), (5, 4), (99, 5))]
    cases += [
        (swap, "Event 4 does not"),
        (["DELETE FROM audit_events WHERE id = 1"], "Event 1 was removed"),
        (["DELETE FROM audit_events WHERE id IN (5, 6)"], "Events 5 to 6 were removed"),
        (
            ["DELETE FROM audit_events WHERE id = 11", "UPDATE audit_events SET id = 11 WHERE id = 12"],
            "Event 11 does not",
        ),
        (["UPDATE audit_events SET id = 0 WHERE id = 12"], "Event 0 was inserted"),
        (["DELETE FROM audit_events"], "The log is empty"),
    ]
    if database.engine.dialect.name == "sqlite":
        cases += [
            ([f"UPDATE audit_events SET at = {junk} WHERE id = 7"], "Event 7 does not")
            for junk in ("'soon'", "3")
        ]
        cases += [(["UPDATE audit_events SET detail = x'00ff' WHERE id = 7"], "Event 7 does not")]
    for statements, fault in cases:
        tamper(database, *statements)
        found = verify_log(database)
        assert not found.intact and found.fault.startswith(fault) and found.head is None, statements
        tamper(database, delete(audit_events), audit_events.insert().values(sound))
        assert verify_log(database).head == f"{len(sound)}:{sound[-1]['hash']}"


def test_only_a_kept_head_shows_a_cut_or_rewritten_end(database):
    log(database, 10)
    head = verify_log(database).head
    log(database, 3)
    assert verify_log(database, f" Head: {head.upper()}\r\n").intact
    tamper(database, "DELETE FROM audit_events WHERE id > 7")
    assert verify_log(database).intact
    assert "cut off" in verify_log(database, head).fault
    log(database, 6)
    assert verify_log(database).intact
    assert "rewritten" in verify_log(database, head).fault


@pytest.mark.parametrize("head", ["", "12", "a" * 64, f"3:{'a' * 63}", f"0:{'0' * 64}"])
@pytest.mark.parametrize("database_url", [None])
def test_a_mistyped_head_is_no_pass(database, head):
    with pytest.raises(BadHeadError):
        verify_log(database, head)


def test_memory_does_not_grow_with_the_log(database, monkeypatch):
    monkeypatch.setattr(verify, "_BATCH", 100)
    peaks = []
    for count in (400, 3600):
        log(database, count)
        tracemalloc.start()
        assert verify_log(database).intact
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
