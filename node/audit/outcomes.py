"""What lists say of an image's outcome, as SQL over `images`, `jobs` and the latest of `analyses`."""

from sqlalchemy import case, exists, select

from node.records import ReasonKind, Status
from node.state.database.tables import analyses, images, jobs

_later, _partly = images.alias(), analyses.alias()

MARKS = case((jobs.c.status == Status.ANALYZED, analyses.c.marks)).label("marks")
UNSEARCHED_SHARE = case((jobs.c.status == Status.ANALYZED, analyses.c.unsearched_share)).label(
    "unsearched_share"
)
PARTLY_SEARCHED_IDS = select(_partly.c.id).where(_partly.c.unsearched_share.is_not(None))

# A copy in conflict is not replaced by the one that stands: their pixels or their studies differ.
IS_REPLACED = case(
    (images.c.is_current | (jobs.c.reason_kind == ReasonKind.CONFLICT), False),
    else_=exists().where(
        _later.c.sop_instance_uid == images.c.sop_instance_uid,
        _later.c.is_current,
        _later.c.id + 0 > images.c.id,
    ),
)

_NO_GAP = (ReasonKind.DUPLICATE, ReasonKind.ERASED)
# Of a failed or skipped object: a view still lacks its result. What cannot be read may be a view.
IS_UNRESOLVED = (
    (images.c.is_mammogram | (jobs.c.status.concat("") == Status.FAILED))
    & (jobs.c.reason_kind.is_(None) | jobs.c.reason_kind.not_in(_NO_GAP))
    & images.c.rejection.is_(None)
    & images.c.set_aside_at.is_(None)
    & ~IS_REPLACED
)
