"""Readers' decisions as a labels file, beside copies of their images, which retention would take away."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import select

from node.audit.contents import images_of, mammograms_among
from node.audit.wording import counted
from node.errors import NodeError
from node.operate.review.history import CLUSTERS, Decision, Verdict, history_of, standing
from node.operate.stored_image import StoredImage, stored_image
from node.state.database.base import Database
from node.state.database.console_tables import DECISION_STANDS, decisions
from node.state.database.tables import images, studies
from node.state.store.base import DamagedFileError, Store

LABELS_FILE = "labels.jsonl"
_ONE_PATIENT_IN = 5  # goes to the test split


class NoDecisionsError(NodeError):
    """No reader has decided anything on an image that is still stored."""


class LabelsExport:
    def __init__(self, database: Database, store: Store, actor: str) -> None:
        self._database, self._store = database, store
        query = (
            select(*images.c["id", "study_id", "unit", "purged_at"], *studies.c["patient_id", "study_uid"])
            .join(studies)
            .where(images.c.id.in_(select(decisions.c.image_id).where(DECISION_STANDS)))
        )
        with database.read() as connection:
            decided = connection.execute(query.order_by(images.c.id)).all()
            # A decision that the console no longer shows is one that nobody can see or withdraw.
            shown = {
                image.id
                for study_id in {each.study_id for each in decided}
                for image in mammograms_among(images_of(connection, [study_id])[study_id])
            }
        self._stored = [image for image in decided if image.id in shown and not image.purged_at]
        self._decided, self._written = len(decided), 0
        if not self._stored:
            raise NoDecisionsError("No reader has decided anything yet on an image that is still stored")
        with database.write(actor) as transaction:
            study_ids = {image.study_id for image in self._stored}
            transaction.audit_across(
                "labels.exported", study_ids, images=[image.id for image in self._stored]
            )

    @property
    def summary(self) -> str:
        missing = self._decided - self._written
        return counted(self._written, "image") + (
            f"; {missing} more are deleted, damaged or out of their studies" if missing else ""
        )

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Names and contents, with one image in memory at a time."""
        lines = []
        for row in self._stored:
            with self._database.read() as connection:
                image, held = stored_image(connection, row.id), standing(history_of(connection, row.id))
            name = f"images/{image.id}.dcm"
            try:
                yield name, self._store.read(image.file_key, image.sha256)
            except DamagedFileError:
                continue
            self._written += 1
            source = {"file": name, "unit": row.unit, **_patient(row.patient_id or row.study_uid)}
            lines.append(json.dumps(source | _label(image, held)) + "\n")
        yield LABELS_FILE, "".join(lines).encode()
        yield "summary.txt", f"{self.summary}\n".encode()


def _patient(identifier: str) -> dict[str, str]:
    """A patient keeps one name and one split in every export, so that no test image is ever trained on."""
    digest = hashlib.sha256(identifier.encode()).hexdigest()[:16]
    return {"patient": digest, "split": "train" if int(digest, 16) % _ONE_PATIENT_IN else "test"}


def _label(image: StoredImage, held: Sequence[Decision]) -> dict[str, Any]:
    """A dismissed mark may still be calcium, so it alone does not make an image free of calcifications."""
    verdicts = {each.verdict for each in held}
    clusters = [each.outline for each in held if each.verdict in CLUSTERS]
    spacing = image.outcome.spacing_mm if image.outcome else None
    return {
        "side": image.side or None,
        "view": image.view or None,
        "spacing_mm": spacing[0] if spacing else None,
        "calcifications": "present" if clusters else "none" if Verdict.CLEAR in verdicts else "unknown",
        "birads": "2" if Verdict.BENIGN in verdicts else None,
        "clusters": clusters,
        "dismissed": [each.outline for each in held if each.verdict == Verdict.DISMISSED],
        "readers": sorted({each.reader for each in held}),
    }
