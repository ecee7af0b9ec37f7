"""Takes the patient's name and birth date out of the rows of a study whose files are all gone."""

from io import BytesIO

from sqlalchemy import delete, exists, select

from node.analysis.identity import identify
from node.dicom.header import read_header
from node.errors import NodeError
from node.state.database.base import Database
from node.state.database.tables import headers, images, pending_name_checks, results, studies
from node.state.database.transaction import Transaction

_BATCH = 20
_HAS_FILES = exists().where(images.c.study_id == studies.c.id, images.c.purged_at.is_(None)) | exists().where(
    results.c.study_id == studies.c.id, results.c.purged_at.is_(None)
)


def remove_some_names(database: Database) -> bool:
    """Looks at a few of the studies that have lost a file. Returns whether there were any."""
    with database.read() as connection:
        ids = connection.scalars(select(pending_name_checks.c.study_id).limit(_BATCH)).all()
    if ids:
        # A report that is still due needs the name, and its own deletion brings the study back here.
        bare = select(studies.c.id).where(
            studies.c.id.in_(ids),
            studies.c.erased_at.is_(None),
            studies.c.report_due_at.is_(None),
            ~_HAS_FILES,
        )
        with database.write("retention") as transaction:
            for study_id in transaction.connection.scalars(bare).all():
                _remove_name(transaction, study_id)
            transaction.execute(delete(pending_name_checks).where(pending_name_checks.c.study_id.in_(ids)))
    return bool(ids)


def _remove_name(transaction: Transaction, study_id: int) -> None:
    transaction.update(studies, study_id, patient_name="")
    kept = select(headers).join(images).where(images.c.study_id == study_id)
    for image_id, header in transaction.execute(kept).all():
        transaction.update(headers, image_id, header=_without_name(header))
    transaction.audit("study.name_removed", study_id=study_id)


def _without_name(kept: bytes) -> bytes:
    try:
        header = read_header(BytesIO(kept))
    except NodeError:  # there is no telling where in it the name is
        return b""
    for keyword in ("PatientName", "PatientBirthDate"):
        header.pop(keyword, None)
    return identify(header).header
