"""All that readers have decided on an image, what of it stands, and to which of today's marks it belongs."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum

from pydantic.dataclasses import dataclass
from sqlalchemy import Connection, select

from node.operate.stored_image import StoredImage
from node.state.database.console_tables import WITHDRAWN, decisions
from pipeline.records import Outline

_LEAST_OVERLAP = 0.5


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"
    ADDED = "added"
    CLEAR = "clear"  # the whole image has no calcification
    BENIGN = "benign"  # the whole image has nothing that should be marked
    WITHDRAWN = WITHDRAWN  # takes back the decision that it replaces


CLUSTERS = (Verdict.ACCEPTED, Verdict.ADDED)
WHOLE_IMAGE = (Verdict.CLEAR, Verdict.BENIGN)
_WORDS = {Verdict.CLEAR: "read as free of calcifications", Verdict.BENIGN: "read as benign"}


@dataclass(frozen=True, kw_only=True)
class Decision:
    id: int
    image_id: int
    verdict: Verdict
    outline: Outline  # empty for the whole image
    reader: str
    decided_at: datetime
    analysis_id: int | None  # that the reader saw
    mark: int | None  # its rank in that analysis, from 1; null for an added cluster and the whole image
    replaces_id: int | None
    restored_by: str | None  # who brought the reader's decision back with an undo

    @property
    def words(self) -> str:
        """Such as "dismissed by bea"."""
        restored = f", restored by {_name(self.restored_by)}" if self.restored_by else ""
        return f"{_WORDS.get(self.verdict, self.verdict)} by {_name(self.reader)}{restored}"


def histories_of(connection: Connection, image_ids: Collection[int]) -> dict[int, list[Decision]]:
    """Oldest first."""
    found = defaultdict(list)
    query = select(*decisions.c[*Decision.__annotations__]).where(decisions.c.image_id.in_(image_ids))
    for row in connection.execute(query.order_by(decisions.c.id)):
        found[row.image_id].append(Decision(**row._asdict()))
    return found


def history_of(connection: Connection, image_id: int) -> list[Decision]:
    return histories_of(connection, [image_id])[image_id]


def unreplaced(history: Sequence[Decision]) -> list[Decision]:
    replaced = {each.replaces_id for each in history}
    return [each for each in history if each.id not in replaced]


def standing(history: Sequence[Decision]) -> list[Decision]:
    return [each for each in unreplaced(history) if each.verdict is not Verdict.WITHDRAWN]


def by_mark(image: StoredImage, held: Sequence[Decision]) -> dict[int, Decision]:
    """The decision on each mark, by its rank. A new analysis may move a mark a little, and its decision follows."""
    pairs = [
        (_overlap(decision, mark.outline), decision, rank)
        for rank, mark in enumerate(image.findings.marks if image.findings else (), 1)
        for decision in held
        if decision.outline and (decision.analysis_id != image.analysis_id or decision.mark == rank)
    ]
    found: dict[int, Decision] = {}
    for overlap, decision, rank in sorted(
        pairs, key=lambda pair: (pair[1].analysis_id == image.analysis_id, pair[0], pair[1].id), reverse=True
    ):
        if overlap >= _LEAST_OVERLAP and rank not in found and decision not in found.values():
            found[rank] = decision
    return found


def _overlap(decision: Decision, outline: Outline) -> float:
    """Of their bounding boxes. A cluster is still there in a mark that has grown; a dismissal does not grow."""
    if decision.outline == outline:
        return 2  # ahead of one that merely lies within
    shared, ours, theirs = 1.0, 1.0, 1.0
    for one, other in zip(zip(*decision.outline, strict=True), zip(*outline, strict=True), strict=True):
        shared *= max(min(max(one), max(other)) - max(min(one), min(other)), 0)
        ours, theirs = ours * (max(one) - min(one)), theirs * (max(other) - min(other))
    return shared and shared / (min if decision.verdict in CLUSTERS else max)(ours, theirs)


def _name(actor: str) -> str:
    return actor.removeprefix("user:")
