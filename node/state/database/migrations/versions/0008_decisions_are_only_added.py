"""Readers' decisions become a history: each names its mark, and the one that it replaces."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

COLUMNS: dict[str, sa.types.TypeEngine] = {  # type: ignore[type-arg]
    "analysis_id": ID,
    "mark": sa.Integer(),
    "replaces_id": ID,
    "restored_by": sa.Text(),
    "request_key": sa.Text(),
}


def upgrade() -> None:
    for name, kind in COLUMNS.items():
        op.add_column("decisions", sa.Column(name, kind))
    op.create_index("ix_decisions_replaces_id", "decisions", ["replaces_id"], unique=True)
    _name_the_marks()
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    time = "d.decided_at" if is_sqlite else "d.decided_at AT TIME ZONE 'UTC'"
    columns = f"d.id AS decision_id, d.image_id, d.verdict, d.reader, {time} AS decided_at"
    # Postgres keeps a replaced view's grants, and the views that a site has built on it.
    if is_sqlite:
        op.execute("DROP VIEW v_decisions")
    op.execute(
        f"CREATE {'' if is_sqlite else 'OR REPLACE'} VIEW v_decisions AS"
        f" SELECT {columns} FROM decisions d WHERE d.verdict <> 'withdrawn'"
        " AND NOT EXISTS (SELECT 1 FROM decisions later WHERE later.replaces_id = d.id)"
    )
    op.execute(
        f"CREATE VIEW v_decision_history AS SELECT {columns}, d.analysis_id, d.mark, d.replaces_id, d.restored_by"
        " FROM decisions d"
    )


def _name_the_marks() -> None:
    """A decision was only ever taken on the image's latest analysis, and carries its mark's very outline."""
    run = op.get_bind().execute
    op.execute(
        "UPDATE decisions SET analysis_id = (SELECT max(a.id) FROM analyses a WHERE a.image_id = decisions.image_id"
        " AND a.status = 'analyzed' AND a.finished_at <= decisions.decided_at)"
    )
    on_marks = (
        "SELECT d.id, CAST(d.outline AS text), a.outcome FROM decisions d JOIN analyses a ON a.id = d.analysis_id"
        " WHERE d.verdict IN ('accepted', 'dismissed') AND d.id > :after ORDER BY d.id LIMIT 100"
    )
    number = 0
    while rows := run(sa.text(on_marks), {"after": number}).all():
        for number, outline, outcome in rows:
            marks = [
                each["outline"] for each in json.loads(outcome)["findings"]["clusters"] if each["marked"]
            ]
            if json.loads(outline) in marks:
                rank = marks.index(json.loads(outline)) + 1
                run(sa.text("UPDATE decisions SET mark = :rank WHERE id = :id"), {"rank": rank, "id": number})
