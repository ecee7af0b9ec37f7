"""Accounts, readers' decisions, marks per day, the indexes for searches, and the documented views."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)

# What the two databases write differently. Times are UTC, whatever the zone of the session.
SQLITE = {
    "time": "{}",
    "day": "substr({}, 1, 10)",
    "text": "json_extract(a.outcome, '$.{}')",
    "number": "json_extract(a.outcome, '$.{}')",
    "spacing": "json_extract(a.outcome, '$.spacing_mm[{}]')",
    "each": "json_each({})",
}
POSTGRES = {
    "time": "{} AT TIME ZONE 'UTC'",
    "day": "to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
    "text": "CAST(a.outcome AS json) ->> '{}'",
    "number": "CAST(CAST(a.outcome AS json) ->> '{}' AS double precision)",
    "spacing": "CAST(CAST(a.outcome AS json) -> 'spacing_mm' ->> {} AS double precision)",
    "each": "json_array_elements_text({})",
}


def upgrade() -> None:
    dialect = SQLITE if op.get_bind().dialect.name == "sqlite" else POSTGRES
    _create_tables()
    _create_indexes()
    op.execute(
        "INSERT INTO daily_marks (day, unit, images, marks, last_at)"
        f" SELECT {dialect['day'].format('finished_at')}, unit, count(*), sum(marks), max(finished_at)"
        " FROM analyses JOIN images ON images.id = image_id WHERE marks IS NOT NULL GROUP BY 1, 2"
    )
    for name, query in _views(dialect).items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _views(dialect: dict[str, str]) -> dict[str, str]:
    time, day, text, number, spacing, each = (template.format for template in dialect.values())
    return {
        "v_images": f"""
            SELECT i.id AS image_id, i.study_id, s.accession_number, s.patient_id, s.study_uid,
                i.series_uid, i.sop_instance_uid, i.sop_class_uid, i.sender, i.unit, i.side,
                i.view AS view_position, CASE WHEN i.is_mammogram THEN 1 ELSE 0 END AS is_mammogram,
                {time("i.received_at")} AS received_at, {day("i.received_at")} AS received_day,
                i.sha256, {time("i.purged_at")} AS purged_at, j.status, j.reason, j.analysis_id,
                CASE WHEN j.status = 'analyzed' THEN a.marks END AS marks
            FROM images i JOIN studies s ON s.id = i.study_id JOIN jobs j ON j.image_id = i.id
                LEFT JOIN analyses a ON a.id = j.analysis_id""",
        "v_analyses": f"""
            SELECT a.id AS analysis_id, a.image_id, {time("a.finished_at")} AS finished_at, a.status,
                {text("reason")} AS reason, a.marks, a.seconds, a.pixel_sha256,
                {text("software_version")} AS software_version, {text("method")} AS method,
                {text("model_hash")} AS model_hash, {text("operating_point")} AS operating_point,
                {number("threshold")} AS threshold, {spacing(0)} AS row_spacing_mm,
                {spacing(1)} AS column_spacing_mm, {text("spacing_source")} AS spacing_source
            FROM analyses a""",
        "v_results": f"""
            SELECT r.id AS result_id, r.study_id, r.image_id, r.kind, r.sop_instance_uid AS result_uid,
                r.sha256, {time("r.created_at")} AS created_at, {time("r.purged_at")} AS purged_at
            FROM results r""",
        "v_result_inputs": f"""
            SELECT r.id AS result_id, CAST(input.value AS bigint) AS analysis_id
            FROM results r, {each("r.analysis_ids")} AS input""",
        "v_deliveries": f"""
            SELECT d.id AS delivery_id, d.result_id, d.destination, d.status, d.attempts, d.answer,
                d.commitment, {time("d.created_at")} AS created_at, {time("d.changed_at")} AS changed_at
            FROM deliveries d""",
        "v_decisions": f"""
            SELECT d.id AS decision_id, d.image_id, d.verdict, d.reader, {time("d.decided_at")} AS decided_at
            FROM decisions d""",
        "v_marks_per_day": "SELECT day, unit, images, marks FROM daily_marks",
        "v_events": f"""
            SELECT e.id AS event_id, {time("e.at")} AS happened_at, e.actor, e.action, e.study_id,
                e.image_id, e.detail, e.hash
            FROM audit_events e""",
    }


def _create_indexes() -> None:
    op.create_index("ix_tokens_digest", "tokens", ["digest"], unique=True)
    op.create_index("ix_decisions_image_id", "decisions", ["image_id"])
    op.create_index("images_by_series", "images", ["series_uid"])
    op.create_index("images_of_sender", "images", ["sender", "id"])
    op.create_index("jobs_by_status", "jobs", ["status", "image_id"])
    op.create_index("deliveries_by_time", "deliveries", ["destination", "status", "created_at"])
    op.create_index("events_by_action", "audit_events", ["action", "at"])
    op.create_index("events_by_actor", "audit_events", ["actor", "at"])


def _create_tables() -> None:
    op.create_table(
        "users",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text()),
        sa.Column("created_at", TIME, nullable=False),
    )
    op.create_table(
        "passes",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("user_name", sa.Text(), sa.ForeignKey("users.name")),
        sa.Column("expires_at", TIME, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
    )
    op.create_table(
        "decisions",
        sa.Column("id", ID, primary_key=True),
        sa.Column("image_id", ID, sa.ForeignKey("images.id"), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("outline", sa.JSON(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.Column("decided_at", TIME, nullable=False),
    )
    op.create_table(
        "daily_marks",
        sa.Column("day", sa.Text(), primary_key=True),
        sa.Column("unit", sa.Text(), primary_key=True),
        sa.Column("images", sa.BigInteger(), nullable=False),
        sa.Column("marks", sa.BigInteger(), nullable=False),
        sa.Column("last_at", TIME, nullable=False),
    )
