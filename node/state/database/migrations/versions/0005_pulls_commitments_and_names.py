"""Pulls that keep their results here, an index for unanswered commitments, and names that are due to go."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column(
        "pulls", sa.Column("sends_results", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.drop_index("deliveries_by_commitment", "deliveries")
    op.create_index(
        "deliveries_by_commitment", "deliveries", ["commitment", "destination", "commitment_asked_at"]
    )
    op.create_table("pending_name_checks", sa.Column("study_id", ID, primary_key=True, autoincrement=False))
    op.execute(
        "INSERT INTO pending_name_checks SELECT DISTINCT study_id FROM images WHERE purged_at IS NOT NULL"
    )
    op.execute(  # left by a first start that was cut short
        "UPDATE facts SET name = 'proposed store-id', value = substr(value, 5) "
        "WHERE name = 'store-id' AND value LIKE 'new %'"
    )
