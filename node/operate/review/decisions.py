"""A reader accepts or dismisses a mark, adds a missed one, or reads a whole image. Results do not change."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field
from pydantic.dataclasses import dataclass
from sqlalchemy import Connection, delete, select

from node.errors import NodeError, NotOnRecordError
from node.operate.stored_image import StoredImage, stored_image
from node.state.database.base import Database
from node.state.database.console_tables import decisions
from node.state.database.tables import images
from node.state.database.transaction import Transaction
from pipeline.records import Outline

MAX_PER_IMAGE = 200


class DecisionError(NodeError):
    """The decision does not fit the image as it stands now."""


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"
    ADDED = "added"
    CLEAR = "clear"  # the whole image has no calcification
    BENIGN = "benign"  # the whole image has nothing that should be marked


CLUSTERS = (Verdict.ACCEPTED, Verdict.ADDED)
WHOLE_IMAGE = (Verdict.CLEAR, Verdict.BENIGN)


class NewDecision(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    verdict: Verdict
    analysis_id: int = Field(description="The analysis that the reader saw; refused if there is a newer one")
    mark: int | None = Field(None, ge=1, description="To accept or dismiss: its rank in the image, from 1")
    box: tuple[float, float, float, float] | None = Field(
        None, description="To add: x0, y0, x1, y1 as stored"
    )


@dataclass(frozen=True, kw_only=True)
class Decision:
    id: int
    image_id: int
    verdict: Verdict
    outline: Outline  # empty for the whole image
    reader: str
    decided_at: datetime


def decisions_on(connection: Connection, image_ids: Collection[int]) -> dict[int, list[Decision]]:
    found = defaultdict(list)
    query = select(decisions).where(decisions.c.image_id.in_(image_ids)).order_by(decisions.c.id)
    for row in connection.execute(query):
        found[row.image_id].append(Decision(**row._asdict()))
    return found


def decide(database: Database, reader: str, image_id: int, new: NewDecision) -> int:
    """Replaces an earlier decision on the same thing. Returns the decision's number."""
    with database.read() as connection:
        image = stored_image(connection, image_id)
    outline = _outline_of(image, new)
    with database.write(reader) as transaction:
        standing = decisions_on(transaction.connection, [image_id])[image_id]
        if new.verdict in WHOLE_IMAGE and any(each.verdict in CLUSTERS for each in standing):
            raise DecisionError("The image has an accepted or added cluster; withdraw that first")
        if len(standing) >= MAX_PER_IMAGE:
            raise DecisionError(f"An image takes at most {MAX_PER_IMAGE} decisions")
        for each in standing:
            if each.outline == outline or (new.verdict in CLUSTERS and each.verdict in WHOLE_IMAGE):
                _withdraw(transaction, image.study_id, each, audited=each.outline != outline)
        values = {"image_id": image_id, "verdict": new.verdict, "outline": outline, "reader": reader}
        number = transaction.insert(decisions, decided_at=transaction.now, **values)
        detail = new.model_dump(exclude={"verdict"}, exclude_none=True)
        transaction.audit(f"reader.{new.verdict}", study_id=image.study_id, image_id=image_id, **detail)
    return int(number)


def withdraw(database: Database, reader: str, image_id: int, decision_id: int) -> None:
    with database.write(reader) as transaction:
        standing = decisions_on(transaction.connection, [image_id])[image_id]
        decision = next((each for each in standing if each.id == decision_id), None)
        if decision is None:
            raise NotOnRecordError("That decision was already withdrawn or replaced")
        study_id = transaction.execute(select(images.c.study_id).where(images.c.id == image_id)).scalar_one()
        _withdraw(transaction, study_id, decision, audited=True)


def _withdraw(transaction: Transaction, study_id: int, decision: Decision, *, audited: bool) -> None:
    transaction.execute(delete(decisions).where(decisions.c.id == decision.id))
    if audited:
        was = {"verdict": decision.verdict, "reader": decision.reader, "outline": decision.outline}
        transaction.audit("reader.withdrew", study_id=study_id, image_id=decision.image_id, **was)


def _outline_of(image: StoredImage, new: NewDecision) -> Outline:
    if image.findings is None:
        raise DecisionError("Only an analyzed image takes decisions")
    if new.analysis_id != image.analysis_id:
        raise DecisionError("The image has been analyzed again since; look at it anew")
    if new.verdict in WHOLE_IMAGE:
        return ()
    if new.verdict is Verdict.ADDED:
        return _box_outline(new.box, image.shape)
    if not new.mark or new.mark > len(image.findings.marks):
        raise DecisionError("The image has no such mark")
    return image.findings.marks[new.mark - 1].outline


def _box_outline(box: tuple[float, float, float, float] | None, shape: tuple[int, int]) -> Outline:
    if box is None:
        raise DecisionError("A missed cluster needs its box")
    left, right = sorted(round(min(max(x, 0), shape[1] - 1), 1) for x in box[0::2])
    top, bottom = sorted(round(min(max(y, 0), shape[0] - 1), 1) for y in box[1::2])
    if right - left < 1 or bottom - top < 1:
        raise DecisionError("The box lies outside the image")
    return (left, top), (right, top), (right, bottom), (left, bottom)
