"""Fills an empty database with years of finished work, by set-based SQL.

    python -m benchmarks.million --config FILE [--images 1000000]

Each study has four views, a SEG for each that was analyzed and two reports, all delivered. One image in 25
is skipped and one in 200 failed. The files count as purged. The log gets three events an image, which are
not chained, so `audit verify` rightly fails on it. On Postgres it takes a superuser.
"""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from node.analysis.outcome import Outcome
from node.records import Status
from node.settings.file import load_settings
from node.state.database.base import Database
from node.state.database.opening import open_database
from node.state.database.transaction import utc_now

DAYS = 3 * 365
SENDERS = 3
_CLASS = "'1.2.840.10008.5.1.4.1.1.1.2'"
_HASH = f"'{'0' * 64}'"


def accession_number(study: int) -> str:
    return f"A{10_000_000 + study}"


def patient_id(study: int) -> str:
    return f"P{study % 100_003}"


def image_uid(image: int) -> str:
    return f"2.25.{image * 2654435761 % 2**32}.2"


def _uid(number: str, kind: int) -> str:
    """Scattered over the index, as real ones are."""
    return f"'2.25.' || (CAST({number} AS bigint) * 2654435761 % 4294967296) || '.{kind}'"


def fill(database: Database, count: int, days: int = DAYS) -> None:
    """`count` images, numbered from 1, spread evenly over the `days` up to an hour ago."""
    is_sqlite = database.engine.dialect.name == "sqlite"
    start = int((utc_now() - timedelta(days=days, hours=1)).timestamp())
    seconds = f"{start} + CAST(n AS bigint) * {days * 86400} / {count}"
    if is_sqlite:
        numbers = f"WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < {count}) SELECT n FROM t"
        time, day = f"datetime({seconds}, 'unixepoch') || '.000000'", "substr(finished_at, 1, 10)"
        setup = ["PRAGMA cache_size = -1000000"]
    else:
        numbers = f"SELECT generate_series(1, {count}) AS n"
        time, day = f"to_timestamp({seconds})", "to_char(finished_at AT TIME ZONE 'UTC', 'YYYY-MM-DD')"
        setup = ["SET LOCAL session_replication_role = replica"]  # spares a look-up for every foreign key
    rows = f"""CREATE TEMPORARY TABLE made AS SELECT n, (n + 3) / 4 AS study, {time} AS at,
        CASE WHEN n % 200 = 7 THEN 'failed' WHEN n % 25 = 3 THEN 'skipped' ELSE 'analyzed' END AS status,
        'MAMMO' || ((n + 3) / 4 % {SENDERS} + 1) AS sender FROM ({numbers}) AS numbers"""
    with database.write() as transaction:
        run = transaction.connection.execution_options(no_parameters=True).exec_driver_sql
        logged = run("SELECT count(*) FROM audit_events").scalar_one()
        for statement in [
            *setup,
            rows,
            *_images(count),
            *_results(count, "json_array(n)" if is_sqlite else "json_build_array(n)"),
            *_sums(day, logged),
            "DROP TABLE made",
        ]:
            run(statement)
        for table in () if is_sqlite else ("studies", "images", "analyses", "results", "deliveries"):
            run(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)" if is_sqlite else "VACUUM ANALYZE")


def _images(count: int) -> list[str]:
    outcome = Outcome(status=Status.ANALYZED, software_version="0", method="speck-net").model_dump_json()
    reason = "CASE status WHEN 'failed' THEN 'The pixel data is cut short' WHEN 'skipped' THEN 'A magnified view' END"
    return [
        f"""INSERT INTO studies
            (id, study_uid, patient_id, patient_name, accession_number, study_date, last_received_at, name_key, score)
        SELECT study, {_uid("study", 0)}, 'P' || (study % 100003), 'Family' || (study % 100003) || '^Given',
            'A' || (10000000 + study), '20250101', at, 'family' || (study % 100003) || '^given',
            CAST(study AS bigint) * study % 1009 / 1009.0 FROM made WHERE n % 4 = 0 OR n = {count}""",
        f"""INSERT INTO images (id, study_id, received_at, sender, sop_class_uid, sop_instance_uid, series_uid, unit,
            side, view, is_mammogram, for_processing, is_standard_view, is_current, file_key, sha256, size, purged_at)
        SELECT n, study, at, sender, {_CLASS}, {_uid("n", 2)}, {_uid("n", 1)}, replace(sender, 'MAMMO', 'ROOM'),
            CASE n % 2 WHEN 0 THEN 'L' ELSE 'R' END, CASE n / 2 % 2 WHEN 0 THEN 'CC' ELSE 'MLO' END,
            true, false, true, true, 'images/' || n, {_HASH}, 27000000, at FROM made""",
        f"""INSERT INTO analyses (id, image_id, finished_at, status, marks, seconds, pixel_sha256, outcome)
        SELECT n, n, at, status, CASE WHEN status = 'analyzed' THEN CAST(n AS bigint) * n % 1009 % 10 / 8 END, 0.5,
            {_HASH}, replace('{outcome}', 'analyzed', status) FROM made""",
        f"""INSERT INTO jobs
            (image_id, status, reason, priority, destinations, attempt, crashes, changed_at, analysis_id)
        SELECT n, status, {reason}, 1, '["pacs"]', 1, 0, at, n FROM made""",
    ]


def _results(count: int, listed: str) -> list[str]:
    def insert(offset: int, kind: str, image: str, where: str) -> str:
        return f"""INSERT INTO results (id, study_id, image_id, analysis_ids, created_at, kind, sop_class_uid,
            sop_instance_uid, series_uid, file_key, sha256, size, purged_at)
        SELECT {offset * count} + n, study, {image}, {listed}, at, '{kind}', {_CLASS}, {_uid("n", 3 + offset)},
            {_uid("n", 6)}, 'results/' || n, {_HASH}, 20000, at FROM made WHERE {where}"""

    return [
        insert(0, "cad-sr", "NULL", "n % 4 = 0"),
        insert(1, "measurement-sr", "NULL", "n % 4 = 0"),
        insert(2, "seg", "n", "status = 'analyzed'"),
        """INSERT INTO deliveries
            (id, result_id, destination, status, priority, attempts, answer, created_at, changed_at)
        SELECT id, id, 'pacs', 'delivered', 1, 1, '0x0000 Success', created_at, created_at FROM results""",
    ]


def _sums(day: str, logged: int) -> list[str]:
    return [
        f"""INSERT INTO daily_marks (day, unit, images, marks, last_at)
        SELECT {day}, unit, count(*), sum(marks), max(finished_at)
        FROM analyses JOIN images ON images.id = image_id WHERE marks IS NOT NULL GROUP BY 1, 2""",
        f"""INSERT INTO audit_events (id, at, actor, action, study_id, image_id, detail, hash)
        SELECT {logged} + 3 * n - 3 + step, at, CASE step WHEN 1 THEN 'sender:' || sender ELSE 'node' END,
            CASE step WHEN 1 THEN 'image.received' WHEN 2 THEN 'job.' || status ELSE 'delivery.delivered' END,
            study, n, '{{"sender": "' || sender || '", "via": "C-STORE", '
            || '"method": "speck-net", "kind": "seg", "destination": "pacs"}}',
            {_HASH}
        FROM made CROSS JOIN (SELECT 1 AS step UNION ALL SELECT 2 UNION ALL SELECT 3) AS steps ORDER BY 1""",
    ]


def main(config: Annotated[Path, typer.Option()], images: int = 1_000_000, days: int = DAYS) -> None:
    database = open_database(load_settings(config), migrate=True)
    with database.read() as connection:
        if connection.exec_driver_sql("SELECT 1 FROM studies LIMIT 1").first():
            raise SystemExit("The database already holds studies; give an empty one")
    fill(database, images, days)


if __name__ == "__main__":
    typer.run(main)
