"""Searches in any case and spelling, the studies that searches showed, scores, and partly searched images."""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

from node.state.database.event_studies import blocks_of
from node.state.database.names import name_key

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

SQLITE = {
    "time": "{}",
    "day": "substr({}, 1, 10)",
    "text": "json_extract(a.outcome, '$.{}')",
    "number": "json_extract(a.outcome, '$.{}')",
    "spacing": "json_extract(a.outcome, '$.spacing_mm[{}]')",
    "best": "json_extract(a.outcome, '$.findings.clusters[0].score')",
}
POSTGRES = {
    "text": "CAST(a.outcome AS json) ->> '{}'",
    "number": "CAST(CAST(a.outcome AS json) ->> '{}' AS double precision)",
    "spacing": "CAST(CAST(a.outcome AS json) -> 'spacing_mm' ->> {} AS double precision)",
    "time": "{} AT TIME ZONE 'UTC'",
    "day": "to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD')",
    "best": "CAST(CAST(a.outcome AS json) #>> '{findings,clusters,0,score}' AS double precision)",
}
# The views that wait, have no result, or were searched in part. A raw twin that was passed over is none.
_GAPS = """
    SELECT 1 FROM images i JOIN jobs j ON j.image_id = i.id LEFT JOIN analyses a ON a.id = j.analysis_id
    WHERE i.study_id = s.id AND i.rejection IS NULL AND i.set_aside_at IS NULL
        AND (i.is_mammogram OR j.status || '' = 'failed')
        AND (i.is_current OR j.analysis_id IS NULL OR j.reason_kind = 'conflict' OR i.sop_instance_uid = '')
        AND (j.status <> 'analyzed' OR a.unsearched_share IS NOT NULL)
        AND NOT (i.for_processing AND j.status || '' = 'skipped' AND EXISTS (
            SELECT 1 FROM images twin WHERE twin.study_id = s.id AND twin.is_mammogram
                AND NOT twin.for_processing AND twin.side = i.side AND twin.view = i.view))"""


def upgrade() -> None:
    dialect = SQLITE if op.get_bind().dialect.name == "sqlite" else POSTGRES
    op.add_column("studies", sa.Column("name_key", sa.Text(), nullable=False, server_default=""))
    op.add_column("studies", sa.Column("score", sa.Double()))
    op.add_column("analyses", sa.Column("unsearched_share", sa.Double()))
    op.add_column("deliveries", sa.Column("is_file_lost", sa.Boolean()))
    _fold_names()
    op.execute(
        f"""UPDATE studies SET score = (
            SELECT max(coalesce({dialect["best"]}, 0)) FROM images i
                JOIN jobs j ON j.image_id = i.id JOIN analyses a ON a.id = j.analysis_id
            WHERE i.study_id = studies.id AND i.is_current AND i.rejection IS NULL
                AND i.set_aside_at IS NULL AND a.marks IS NOT NULL)"""
    )
    op.execute(
        "UPDATE deliveries SET is_file_lost = true"
        " WHERE status = 'refused' AND answer LIKE 'The stored file %'"
    )
    op.create_index("studies_by_score", "studies", ["score", "id"])
    op.create_index("studies_by_accession_in_any_case", "studies", [sa.text("upper(accession_number)")])
    op.create_index("studies_by_patient_in_any_case", "studies", [sa.text("upper(patient_id)")])
    partly = sa.text("unsearched_share IS NOT NULL")
    op.create_index("partly_searched", "analyses", ["id"], sqlite_where=partly, postgresql_where=partly)
    _index_searches()
    _count_each_image_once(dialect["day"])
    # Postgres keeps a replaced view's grants, and the views that a site has built on it. New columns come last.
    for name, query in _views(dialect).items():
        if dialect is SQLITE:
            op.execute(f"DROP VIEW IF EXISTS {name}")
        op.execute(f"CREATE {'' if dialect is SQLITE else 'OR REPLACE'} VIEW {name} AS {query}")


def _fold_names() -> None:
    connection, last = op.get_bind(), 0
    named = sa.text("SELECT id, patient_name FROM studies WHERE id > :last ORDER BY id LIMIT 5000")
    while rows := connection.execute(named, {"last": last}).all():
        keys = [{"id": number, "key": name_key(name)} for number, name in rows]
        connection.execute(sa.text("UPDATE studies SET name_key = :key WHERE id = :id"), keys)
        last = rows[-1].id


def _index_searches() -> None:
    table = op.create_table(
        "event_studies",
        sa.Column("block", ID, primary_key=True, autoincrement=False),
        sa.Column("event_id", ID, primary_key=True, autoincrement=False),
        sa.Column("members", sa.Text(), nullable=False),
    )
    connection, blocks = op.get_bind(), []
    looks = "SELECT id, detail FROM audit_events WHERE action IN ('records.searched', 'labels.exported')"
    study_of = sa.text("SELECT study_id FROM images WHERE id = :id")
    for number, text in connection.execute(sa.text(looks)).all():
        with suppress(ValueError, TypeError, AttributeError):  # a row that was tampered with
            detail = json.loads(text)
            exported = [connection.scalar(study_of, {"id": int(each)}) for each in detail.get("images", ())]
            shown = filter(None, [*detail.get("studies", ()), *exported])
            blocks += [block | {"event_id": number} for block in blocks_of(shown)]
    op.bulk_insert(table, blocks)


def _count_each_image_once(day: str) -> None:
    repeats = f"""
        SELECT {day.format("a.finished_at")} AS day, i.unit, count(*) AS images, sum(a.marks) AS marks
        FROM analyses a JOIN images i ON i.id = a.image_id
        WHERE a.marks IS NOT NULL AND EXISTS (
            SELECT 1 FROM images copy JOIN analyses earlier ON earlier.image_id = copy.id
            WHERE copy.sop_instance_uid = i.sop_instance_uid AND earlier.id + 0 < a.id
                AND earlier.marks IS NOT NULL)
        GROUP BY 1, 2"""
    less = "UPDATE daily_marks SET images = images - :images, marks = marks - :marks"
    for row in op.get_bind().execute(sa.text(repeats)).all():
        op.get_bind().execute(sa.text(f"{less} WHERE day = :day AND unit = :unit"), row._asdict())
    op.execute("DELETE FROM daily_marks WHERE images <= 0")


def _views(dialect: dict[str, str]) -> dict[str, str]:
    names = ("time", "day", "text", "number", "spacing")
    time, day, text, number, spacing = (dialect[name].format for name in names)
    return {
        "v_images": f"""
            SELECT i.id AS image_id, i.study_id, s.accession_number, s.patient_id, s.study_uid,
                i.series_uid, i.sop_instance_uid, i.sop_class_uid, i.sender, i.unit, i.side,
                i.view AS view_position, CASE WHEN i.is_mammogram THEN 1 ELSE 0 END AS is_mammogram,
                {time("i.received_at")} AS received_at, {day("i.received_at")} AS received_day,
                i.sha256, {time("i.purged_at")} AS purged_at, j.status, j.reason, j.analysis_id,
                CASE WHEN j.status = 'analyzed' THEN a.marks END AS marks,
                CASE WHEN j.status = 'analyzed' THEN a.unsearched_share END AS unsearched_share
            FROM images i JOIN studies s ON s.id = i.study_id JOIN jobs j ON j.image_id = i.id
                LEFT JOIN analyses a ON a.id = j.analysis_id""",
        "v_analyses": f"""
            SELECT a.id AS analysis_id, a.image_id, {time("a.finished_at")} AS finished_at, a.status,
                {text("reason")} AS reason, a.marks, a.seconds, a.pixel_sha256,
                {text("software_version")} AS software_version, {text("method")} AS method,
                {text("model_hash")} AS model_hash, {text("operating_point")} AS operating_point,
                {number("threshold")} AS threshold, {spacing(0)} AS row_spacing_mm,
                {spacing(1)} AS column_spacing_mm, {text("spacing_source")} AS spacing_source,
                a.unsearched_share
            FROM analyses a""",
        "v_studies": f"""
            SELECT s.id AS study_id, s.accession_number, s.patient_id, s.study_uid, s.study_date,
                {time("s.last_received_at")} AS last_received_at, s.score,
                CASE WHEN s.score IS NULL OR EXISTS ({_GAPS}) THEN 0 ELSE 1 END AS is_fully_searched
            FROM studies s""",
        "v_event_studies": """
            SELECT e.event_id, s.id AS study_id
            FROM studies s JOIN event_studies e ON e.block = s.id / 100
            WHERE substr(e.members, CAST(s.id % 100 + 1 AS integer), 1) = '1'""",
    }
