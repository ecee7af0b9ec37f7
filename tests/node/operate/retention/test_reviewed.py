"""A decision keeps its image for as long as it stands."""

from node.operate.retention.rules import rules_by_age
from node.operate.review.decisions import undo, withdraw
from node.settings.retention import Retention
from node.state.database.tables import images


def test_a_withdrawn_decision_keeps_no_image_until_it_is_restored(books):
    def may_go():
        rule = rules_by_age(Retention())[0]
        with books.database.read() as connection:
            return [row.id for row in connection.execute(images.select().where(*rule.chosen))]

    first, second = books.add(31), books.add(31)
    for case in (first, second):
        books.review(case)
    withdrawal = withdraw(books.database, "test", first.image_id, 1)
    assert may_go() == [first.image_id]
    undo(books.database, "test", first.image_id, withdrawal)
    assert may_go() == []
