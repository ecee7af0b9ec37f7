"""Held and withdrawn studies, rejection notes in and out, and a log whose details can be erased."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)

COLUMNS: dict[str, dict[str, sa.types.TypeEngine]] = {  # type: ignore[type-arg]
    "studies": {"held_since": TIME, "withdrawn_at": TIME, "erased_at": TIME},
    "images": {"rejection": sa.Text(), "set_aside_at": TIME},
    "jobs": {"allowed": sa.JSON()},
    "results": {"withheld_ids": sa.JSON(), "recalled_at": TIME, "recall_kind": sa.Text()},
    "deliveries": {"offered_at": TIME},
}


def upgrade() -> None:
    for table, columns in COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    _create_tables()
    _partial_index("held_studies", "studies", "held_since", "held_since IS NOT NULL")
    _partial_index("recalls_without_note", "recalls", "delivery_id", "note_id IS NULL")
    _partial_index("recalls_to_remove", "recalls", "delivery_id", "removed_at IS NULL")
    # Nobody wrote down whether these were ever on the wire.
    op.execute("UPDATE deliveries SET offered_at = created_at WHERE status <> 'delivered'")
    # Each image keeps to its route. Only a study that was routed nowhere at all may have come in silent mode.
    op.execute(
        "UPDATE jobs SET allowed = destinations WHERE image_id IN (SELECT id FROM images WHERE study_id IN ("
        " SELECT study_id FROM images JOIN jobs ON image_id = id WHERE is_mammogram GROUP BY study_id"
        " HAVING max(length(CAST(destinations AS text))) > 2))"
    )
    _let_details_be_erased()


def _partial_index(name: str, table: str, column: str, condition: str) -> None:
    op.create_index(
        name, table, [column], sqlite_where=sa.text(condition), postgresql_where=sa.text(condition)
    )


def _create_tables() -> None:
    op.create_table(
        "recalls",
        sa.Column("delivery_id", ID, sa.ForeignKey("deliveries.id"), primary_key=True, autoincrement=False),
        sa.Column("note_id", ID, sa.ForeignKey("results.id")),
        sa.Column("removed_at", TIME),
    )
    op.create_table(
        "rejections",
        sa.Column("id", ID, primary_key=True),
        sa.Column("note_id", ID, sa.ForeignKey("images.id"), nullable=False),
        sa.Column("study_uid", sa.Text(), nullable=False),
        sa.Column("sop_instance_uid", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
    )
    for column in ("note_id", "sop_instance_uid"):
        op.create_index(f"ix_rejections_{column}", "rejections", [column])


def _let_details_be_erased() -> None:
    """The one change that the log now takes: a detail that says it was erased."""
    fixed = "id, at, actor, action, study_id, image_id, hash"
    is_no_erasure = """substr(NEW.detail, 1, 15) <> '{"erased": true'"""
    run = op.get_bind().exec_driver_sql
    if op.get_bind().dialect.name == "sqlite":
        old, new = (", ".join(f"{row}.{name}" for name in fixed.split(", ")) for row in ("OLD", "NEW"))
        run("DROP TRIGGER audit_events_no_update")
        run(
            "CREATE TRIGGER audit_events_no_update BEFORE UPDATE ON audit_events"
            f" WHEN ({old}) IS NOT ({new}) OR {is_no_erasure}"
            " BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
        )
    else:
        run("DROP TRIGGER audit_events_append_only ON audit_events")
        run(
            f"CREATE TRIGGER audit_events_append_only BEFORE UPDATE OF {fixed} OR DELETE OR TRUNCATE"
            " ON audit_events EXECUTE FUNCTION refuse_audit_change()"
        )
        run(
            "CREATE TRIGGER audit_events_only_erasure BEFORE UPDATE OF detail ON audit_events"
            f" FOR EACH ROW WHEN ({is_no_erasure}) EXECUTE FUNCTION refuse_audit_change()"
        )
