"""How each image came, who answers a pull, which files will not go, and who made each token."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("images", sa.Column("via", sa.Text(), nullable=False, server_default="C-STORE"))
    op.add_column("pulls", sa.Column("sender", sa.Text()))
    op.add_column(
        "pending_deletions", sa.Column("is_refused", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("tokens", sa.Column("made_by", sa.Text(), nullable=False, server_default=""))
    run = op.get_bind().execute
    for via in ("STOW-RS", "upload"):
        run(
            sa.text(
                "UPDATE images SET via = :via WHERE id IN (SELECT image_id FROM audit_events"
                " WHERE action = 'image.received' AND detail LIKE :detail)"
            ),
            {"via": via, "detail": f'%"via": "{via}"%'},
        )
    for _, detail in _events("operator.pull"):
        run(
            sa.text(
                "UPDATE images SET via = 'pull' WHERE via = 'C-STORE'"
                " AND study_id IN (SELECT id FROM studies WHERE study_uid = :uid)"
            ),
            {"uid": detail.get("study_uid")},
        )
    for actor, detail in _events("token.added"):
        run(
            sa.text("UPDATE tokens SET made_by = :actor WHERE name = :name"),
            {"actor": actor, "name": detail.get("name")},
        )


def _events(action: str) -> list[tuple[str, dict[str, object]]]:
    query = sa.text("SELECT actor, detail FROM audit_events WHERE action = :action ORDER BY id")
    return [(actor, json.loads(detail)) for actor, detail in op.get_bind().execute(query, {"action": action})]
