"""A reader accepts or dismisses a mark, adds a missed one, or reads a whole image. Results do not change.

Each act adds a row and changes none. Repeating one adds nothing, and gives the same number again.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select

from node.audit.contents import images_of, mammograms_among
from node.errors import NodeError, NotOnRecordError
from node.operate.review.history import (
    CLUSTERS,
    WHOLE_IMAGE,
    Decision,
    Verdict,
    by_mark,
    history_of,
    standing,
)
from node.operate.stored_image import StoredImage, stored_image
from node.state.database.base import Database
from node.state.database.console_tables import decisions
from node.state.database.transaction import Transaction
from pipeline.records import Outline, Point

MAX_STANDING = 200  # on one image
MAX_HISTORY = 2000  # past it, decisions can still be withdrawn
_SKIN_MARGIN_MM = 5  # the breast's outline may run inside the skin


class DecisionError(NodeError):
    """The decision does not fit the image as it stands now."""


class NewDecision(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    verdict: Literal["accepted", "dismissed", "added", "clear", "benign"]
    analysis_id: int = Field(description="The analysis that the reader saw; refused if there is a newer one")
    mark: int | None = Field(None, ge=1, description="To accept or dismiss: its rank in the image, from 1")
    box: tuple[float, float, float, float] | None = Field(
        None, description="To add: x0, y0, x1, y1 as stored"
    )
    replaces_id: int | None = Field(
        None,
        ge=0,
        description="The decision that the reader saw there, or 0 for none; refused if another stands",
    )
    key: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9_-]{1,64}$",
        description="Any unique text. A repeat with it changes nothing, whatever was decided in between",
    )


def decide(database: Database, reader: str, image_id: int, new: NewDecision) -> int:
    """Takes the place of an earlier decision on the same thing. Returns the decision's number."""
    with database.write(reader) as transaction:
        its_own = (decisions.c.image_id == image_id) & (decisions.c.reader == reader)
        repeated = select(decisions.c.id).where(its_own, decisions.c.request_key == new.key)
        if new.key and (number := transaction.connection.scalar(repeated)):
            return int(number)
        image, history = (
            stored_image(transaction.connection, image_id),
            history_of(transaction.connection, image_id),
        )
        wanted = Decision(
            id=0,
            image_id=image_id,
            verdict=Verdict(new.verdict),
            outline=_outline_of(image, new),
            reader=reader,
            decided_at=transaction.now,
            analysis_id=new.analysis_id,
            mark=new.mark if new.verdict in (Verdict.ACCEPTED, Verdict.DISMISSED) else None,
            replaces_id=None,
            restored_by=None,
        )
        held = _held_on(image, standing(history), wanted)
        if held and _says_the_same(held, wanted):
            return held.id
        if held and new.replaces_id not in (None, held.id):
            raise DecisionError(f"It was {held.words} meanwhile; look at it anew")
        return _add(
            transaction, image, history, replace(wanted, replaces_id=held.id if held else None), new.key
        )


def withdraw(database: Database, reader: str, image_id: int, decision_id: int) -> int:
    """Leaves the thing undecided. Returns the withdrawal's number."""
    return _take_back(database, reader, image_id, decision_id, restores=False)


def undo(database: Database, reader: str, image_id: int, decision_id: int) -> int:
    """Brings back what a decision or a withdrawal replaced, under its own reader's name."""
    return _take_back(database, reader, image_id, decision_id, restores=True)


def _take_back(database: Database, reader: str, image_id: int, decision_id: int, *, restores: bool) -> int:
    with database.write(reader) as transaction:
        image, history = (
            stored_image(transaction.connection, image_id),
            history_of(transaction.connection, image_id),
        )
        by_id: dict[int | None, Decision] = {each.id: each for each in history}
        if not (decision := by_id.get(decision_id)):
            raise NotOnRecordError(f"Image {image_id} has no decision number {decision_id}")
        before = by_id.get(decision.replaces_id) if restores else None
        if before and before.verdict is not Verdict.WITHDRAWN:
            wanted = replace(before, restored_by=reader)
        elif decision.verdict is Verdict.WITHDRAWN:
            return decision.id
        else:
            wanted = replace(decision, verdict=Verdict.WITHDRAWN, reader=reader, restored_by=None)
        if after := next((each for each in history if each.replaces_id == decision.id), None):
            if _says_the_same(after, wanted):
                return after.id
            raise DecisionError(f"It was {after.words} meanwhile; look at it anew")
        return _add(transaction, image, history, replace(wanted, replaces_id=decision.id))


def _says_the_same(one: Decision, other: Decision) -> bool:
    is_by_both = one.reader == other.reader or one.verdict is Verdict.WITHDRAWN
    return is_by_both and (one.verdict, one.outline) == (other.verdict, other.outline)


def _held_on(image: StoredImage, held: Sequence[Decision], wanted: Decision) -> Decision | None:
    """The one of `held` that is about the same thing."""
    if same := next((each for each in reversed(held) if each.outline == wanted.outline), None):
        return same
    rank = next(iter(by_mark(image, [wanted])), 0)
    return by_mark(image, held).get(rank)


def _add(
    transaction: Transaction,
    image: StoredImage,
    history: list[Decision],
    new: Decision,
    key: str | None = None,
) -> int:
    action = f"reader.{'restored' if new.restored_by else new.verdict}"
    shown = new
    if new.verdict is Verdict.WITHDRAWN:
        action, shown = "reader.withdrew", next(each for each in history if each.id == new.replaces_id)
    else:
        _insist_on_room(transaction, image, history, new)
    values = asdict(new) | {"decided_at": transaction.now, "request_key": key}
    del values["id"]
    number = int(transaction.insert(decisions, **values))
    transaction.audit(
        action,
        study_id=image.study_id,
        image_id=image.id,
        decision=number,
        replaces=new.replaces_id,
        **{name: getattr(shown, name) for name in ("verdict", "reader", "analysis_id", "mark")},
        outline=None if shown.mark else shown.outline,
    )
    return number


def _insist_on_room(
    transaction: Transaction, image: StoredImage, history: list[Decision], new: Decision
) -> None:
    """A decision never ends one on something else: what would contradict it must be withdrawn first."""
    shown = mammograms_among(images_of(transaction.connection, [image.study_id])[image.study_id])
    if image.id not in (each.id for each in shown):
        raise DecisionError(
            "The image has been replaced or taken out of its study since; open the study anew"
        )
    others = [each for each in standing(history) if each.id != new.replaces_id]
    if held := _held_on(image, others, new) if new.restored_by else None:
        raise DecisionError(f"It was {held.words} meanwhile; look at it anew")
    for other in others:
        if new.verdict in CLUSTERS and other.verdict in WHOLE_IMAGE:
            raise DecisionError(f"The image was {other.words}; withdraw that first")
        if new.verdict in WHOLE_IMAGE and other.verdict in CLUSTERS:
            raise DecisionError(f"The image has a cluster that was {other.words}; withdraw that first")
    if len(others) >= MAX_STANDING or len(history) >= MAX_HISTORY:
        raise DecisionError(
            f"An image takes at most {MAX_STANDING} decisions, and {MAX_HISTORY} changes of them"
        )


def _outline_of(image: StoredImage, new: NewDecision) -> Outline:
    if image.findings is None:
        raise DecisionError("Only an analyzed image takes decisions")
    if new.analysis_id != image.analysis_id:
        raise DecisionError("The image has been analyzed again since; look at it anew")
    if new.verdict in WHOLE_IMAGE:
        return ()
    if new.verdict == Verdict.ADDED:
        return _box_outline(new.box, image)
    if not new.mark or new.mark > len(image.findings.marks):
        raise DecisionError("The image has no such mark")
    return image.findings.marks[new.mark - 1].outline


def _box_outline(box: tuple[float, float, float, float] | None, image: StoredImage) -> Outline:
    if box is None:
        raise DecisionError("A missed cluster needs its box")
    left, right = sorted(round(min(max(x, 0), image.shape[1] - 1), 1) for x in box[0::2])
    top, bottom = sorted(round(min(max(y, 0), image.shape[0] - 1), 1) for y in box[1::2])
    if right - left < 1 or bottom - top < 1:
        raise DecisionError("The box lies outside the image")
    if not _is_in_breast(((left + right) / 2, (top + bottom) / 2), image):
        raise DecisionError("The box lies outside the breast")
    return (left, top), (right, top), (right, bottom), (left, bottom)


def _is_in_breast(point: Point, image: StoredImage) -> bool:
    """A part that could not be searched counts, as it may lie outside the outline."""
    import cv2  # large, and the console does without it until somebody reads
    import numpy as np

    assert image.findings and image.outcome and image.outcome.spacing_mm
    unsearched, mm = image.findings.unsearched, np.array(image.outcome.spacing_mm[::-1])
    return any(
        cv2.pointPolygonTest(np.multiply(part, mm).astype(np.float32), tuple(point * mm), True)
        >= -_SKIN_MARGIN_MM
        for part in (image.findings.breast, *(unsearched.regions if unsearched else ()))
    )
