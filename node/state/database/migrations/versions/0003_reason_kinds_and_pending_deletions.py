"""A kind for each reason, a table for the files that retention has yet to delete, and a plainer name."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# How the reasons on record begin, as LIKE patterns. Any other goes by its status.
KINDS = {
    "Conflict:": "conflict",
    "Duplicate of image ": "duplicate",
    "Cancelled by an operator": "cancelled",
    "The stored file ": "damaged-in-store",
    "The file is larger than % MB, the limit for analysis": "too-large",
    "The header lacks its study or instance UID": "missing-uid",
    "The analysis stopped with an internal error": "internal-error",
    "Quarantined after ": "quarantined",
    "Its analysis was interrupted": "interrupted",
    "Waiting for the store or a worker": "outage",
    "Tried again, as ": "crashed",
    "Asked for by an operator": "requested",
}
KINDS_BY_STATUS = {"skipped": "ineligible", "failed": "unreadable"}


def upgrade() -> None:
    _add_reason_kind("jobs", "reason", "")
    _add_reason_kind("analyses", "outcome", '%"reason":"')
    op.create_table("pending_deletions", sa.Column("file_key", sa.Text(), primary_key=True))
    op.execute("INSERT INTO pending_deletions (file_key) SELECT value FROM facts WHERE name LIKE 'doomed %'")
    op.execute("DELETE FROM facts WHERE name LIKE 'doomed %'")
    _rename_passes()


def _add_reason_kind(name: str, reason: str, before_reason: str) -> None:
    op.add_column(name, sa.Column("reason_kind", sa.Text()))
    table = sa.table(name, sa.column("status"), sa.column(reason), sa.column("reason_kind"))
    kind = sa.case(
        *((table.c[reason].like(f"{before_reason}{start}%"), kind) for start, kind in KINDS.items()),
        *((table.c.status == status, kind) for status, kind in KINDS_BY_STATUS.items()),
    )
    op.execute(table.update().where(table.c.status != "analyzed").values(reason_kind=kind))


def _rename_passes() -> None:
    op.rename_table("passes", "login_keys")
    if op.get_bind().dialect.name == "postgresql":
        for constraint in ("pkey", "user_name_fkey"):
            op.execute(
                f"ALTER TABLE login_keys RENAME CONSTRAINT passes_{constraint} TO login_keys_{constraint}"
            )
