"""Decisions are only added to, whoever repeats, withdraws or undoes what, and in whichever order."""

import json
import random
from contextlib import suppress
from functools import partial

import pytest

from node.audit.contents import images_of, mammograms_among
from node.operate.review import decisions
from node.operate.review.decisions import DecisionError, NewDecision, undo, withdraw
from node.operate.review.history import history_of, standing
from node.operate.review.labels import LABELS_FILE, LabelsExport, NoDecisionsError
from node.web.viewer.panes import panes_of
from tests.support.dicom_files import changed
from tests.support.reading import analyze_again, first_mark, moved
from tests.support.stepped import small_view, stepped_node

ANNA, BEA = "user:anna", "user:bea"
BOX, OTHER_BOX = (10, 60, 20, 70), (10, 130, 20, 140)


@pytest.fixture
def node(tmp_path, database_url):
    """With one image, which has one mark."""
    with stepped_node(tmp_path, database_url) as (node, _):
        node.receive(small_view(SOPInstanceUID="1.2.3"))
        node.analyze()
        yield node


def decide(node, reader, verdict, **more):
    ((analysis_id,),) = node.rows("SELECT analysis_id FROM jobs WHERE image_id = 1")
    new = NewDecision(verdict=verdict, analysis_id=analysis_id, **more)
    return decisions.decide(node.database, reader, 1, new)


def held(node):
    return node.rows("SELECT verdict, reader FROM v_decisions ORDER BY decision_id")


def pane(node):
    with node.database.read() as connection:
        return panes_of(connection, mammograms_among(images_of(connection, [1])[1]), [], 0)[0]


def shown(node):
    return [(each.label, each.decision and each.decision.verdict) for each in pane(node).regions]


def exported(node):
    label = json.loads(dict(LabelsExport(node.database, node.store, "test").files())[LABELS_FILE])
    return len(label["clusters"]), len(label["dismissed"])


def test_a_late_request_never_ends_a_newer_decision(node):
    first = decide(node, ANNA, "accepted", mark=1, key="k", replaces_id=0)
    withdraw(node.database, ANNA, 1, first)
    newer = decide(node, BEA, "dismissed", mark=1)
    withdraw(node.database, ANNA, 1, first)
    assert decide(node, ANNA, "accepted", mark=1, key="k", replaces_id=0) == first
    with pytest.raises(DecisionError, match="dismissed by bea meanwhile"):
        decide(node, ANNA, "accepted", mark=1, replaces_id=0)
    with pytest.raises(DecisionError, match="dismissed by bea meanwhile"):
        undo(node.database, ANNA, 1, first + 1)
    assert held(node) == [("dismissed", BEA)]

    overruling = decide(node, ANNA, "accepted", mark=1, replaces_id=newer)
    with pytest.raises(DecisionError, match="accepted by anna meanwhile"):
        withdraw(node.database, BEA, 1, newer)
    undo(node.database, ANNA, 1, overruling)
    assert held(node) == [("dismissed", BEA)]
    assert node.rows(
        "SELECT verdict, reader, mark, restored_by FROM v_decision_history ORDER BY decision_id"
    ) == [
        ("accepted", ANNA, 1, None),
        ("withdrawn", ANNA, 1, None),
        ("dismissed", BEA, 1, None),
        ("accepted", ANNA, 1, None),
        ("dismissed", BEA, 1, ANNA),
    ]


def test_a_decision_follows_its_mark_and_is_shown_as_often_as_it_is_exported(node):
    mark = first_mark(node.database, 1)
    decide(node, ANNA, "dismissed", mark=1)
    again = partial(analyze_again, node.database, 1)
    again(clusters=(moved(mark, 1),))
    assert (shown(node), exported(node)) == ([("M1", "dismissed")], (0, 1))
    again(clusters=(moved(mark, 0, scale=2),))  # more than was dismissed
    assert (shown(node), exported(node)) == ([("M1", None), ("E1", "dismissed")], (0, 1))
    again(clusters=())
    assert (shown(node), exported(node)) == ([("E1", "dismissed")], (0, 1))
    again(clusters=(moved(mark, 2),))
    accepted = decide(node, BEA, "accepted", mark=1)
    assert (shown(node), exported(node)) == ([("M1", "accepted")], (1, 0))

    withdraw(node.database, BEA, 1, accepted)
    again(clusters=())
    x, y = mark.center
    decide(node, BEA, "added", box=(x - 25, y - 25, x + 25, y + 25))
    again(clusters=(mark,))
    assert (shown(node), exported(node)) == ([("M1", "added")], (1, 0))


def test_a_page_of_a_corrected_copy_takes_no_decision_and_a_withdrawn_one_is_not_exported(node):
    number = decide(node, ANNA, "benign")
    node.process(changed(small_view(SOPInstanceUID="1.2.3"), AccessionNumber="OTHER"))
    with pytest.raises(DecisionError, match="replaced"):
        decide(node, ANNA, "dismissed", mark=1)
    withdraw(node.database, ANNA, 2, number)
    with pytest.raises(NoDecisionsError):
        exported(node)


def test_any_acts_only_add_rows_and_each_can_be_repeated_and_undone(node):
    chance, mark = random.Random(0), first_mark(node.database, 1)
    choices = [("accepted", {"mark": 1}), ("dismissed", {"mark": 1}), ("clear", {}), ("benign", {})]
    choices += [("added", {"box": box}) for box in (BOX, OTHER_BOX)]

    def history():
        with node.database.read() as connection:
            return history_of(connection, 1)

    def opinions(history):
        return sorted((each.verdict, each.outline, each.reader) for each in standing(history))

    done = set()
    for _ in range(80):
        before, reader = history(), chance.choice((ANNA, BEA))
        if chance.random() < 0.1:
            analyze_again(node.database, 1, clusters=(moved(mark, chance.choice((0, 1, 2, 40))),))
        if before and chance.random() < 0.5:
            number = chance.choice(standing(before) + before[-2:]).id
            act = partial(chance.choice((withdraw, undo)), node.database, reader, 1, number)
        else:
            verdict, more = chance.choice(choices)
            act = partial(decide, node, reader, verdict, **more)
        number = None
        with suppress(DecisionError):
            number = act()
        after = history()
        assert after[: len(before)] == before and len(after) - len(before) <= bool(number)
        assert len([each for each in standing(before) if each not in standing(after)]) <= 1
        assert len(held(node)) == len(standing(after))
        page = pane(node)
        on_page = [page.reading, *(each.decision for each in page.regions)]
        assert sorted(each.id for each in on_page if each) == [each.id for each in standing(after)]
        if after != before:
            done.add(after[-1].verdict)
            assert act() == number and history() == after
            if chance.random() < 0.3:
                undo(node.database, reader, 1, number)
                assert opinions(history()) == opinions(before)
    assert len(done) == 6
    assert len(node.rows("SELECT 1 FROM v_events WHERE action LIKE 'reader.%'")) == len(history())
