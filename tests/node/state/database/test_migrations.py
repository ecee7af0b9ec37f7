"""The migrations build the very schema that the code describes, and convert what is stored, on both databases."""

import json

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from node.audit.criteria import Criteria
from node.audit.events import EventQuery
from node.audit.verify import verify_log
from node.flow.report.plan import plan_reports
from node.operate.actions import act
from node.operate.backup.copying import disposing
from node.operate.holds import settle_hold
from node.records import Action
from node.settings.model import Settings
from node.state.database.opening import connect, open_database
from node.state.database.tables import metadata
from node.state.store.opening import open_store, pair_store
from tests.support.released import REASON_KINDS, move_into_postgres, unpack_backup


def schema(connection):
    """With what Alembic does not compare: primary keys, defaults, checks and the conditions of indexes."""
    found = inspect(connection)

    def described(parts):
        options = (part.pop("dialect_options", {}) | part for part in parts)
        return sorted(str(sorted((key, str(value)) for key, value in each.items())) for each in options)

    readers = (found.get_columns, found.get_indexes, found.get_foreign_keys, found.get_check_constraints)
    return {
        table: [found.get_pk_constraint(table), *(described(read(table)) for read in readers)]
        for table in found.get_table_names()
        if table != "alembic_version"
    }


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # which only Postgres describes
def test_the_migrations_and_the_models_agree(tmp_path, database_url, request):
    migrated = open_database(Settings(data_dir=tmp_path / "migrated", database=database_url), migrate=True)
    url = database_url and request.getfixturevalue("postgres").new_database()
    created = connect(Settings(data_dir=tmp_path / "created", database=url), create=True)
    with disposing(migrated), disposing(created), migrated.read() as ours, created.write() as theirs:
        assert compare_metadata(MigrationContext.configure(ours), metadata) == []
        metadata.create_all(theirs.connection)
        assert "jobs" in schema(ours)
        assert schema(ours) == schema(theirs.connection)


@pytest.fixture
def released(tmp_path, database_url):
    """The settings of a database at revision 0002, with the rows that release 0.2.0 wrote."""
    settings = Settings(data_dir=unpack_backup(tmp_path), database=database_url)
    if database_url:
        move_into_postgres(settings.data_dir, database_url)
    return settings


def column(database, query):
    with database.read() as connection:
        return connection.scalars(text(query)).all()


def test_the_rows_of_a_release_are_converted(released):
    with disposing(open_database(released, migrate=True)) as database:
        assert column(database, "SELECT reason_kind FROM jobs ORDER BY image_id") == REASON_KINDS
        outcomes = column(database, "SELECT reason_kind FROM analyses ORDER BY image_id")
        assert outcomes == ["unreadable" if kind == "requested" else kind for kind in REASON_KINDS]
        (purged,) = column(database, "SELECT file_key FROM images WHERE purged_at IS NOT NULL")
        assert column(database, "SELECT file_key FROM pending_deletions") == [purged]
        assert column(database, "SELECT name FROM facts") == ["store-id"]
        assert column(database, "SELECT user_name FROM login_keys") == ["anna"]
        assert len(column(database, "SELECT reason FROM v_images")) == len(REASON_KINDS)
        assert verify_log(database).intact


def test_a_release_whose_first_start_was_cut_short_still_pairs(released):
    with disposing(connect(released)) as old, old.write() as transaction:
        transaction.execute(text("UPDATE facts SET value = 'new abc' WHERE name = 'store-id'"))
    (released.data_dir / "store-id").unlink(missing_ok=True)
    with disposing(open_database(released, migrate=True)) as database:
        pair_store(store := open_store(released), database)
        assert column(database, "SELECT value FROM facts") == [store.identity()] == ["abc"]


def test_an_old_conflict_stays_in_its_report_whatever_its_reason_says(released):
    with disposing(open_database(released, migrate=True)) as database:
        for action in (Action.RETRY, Action.CANCEL):  # which brings back the earlier outcome
            act(released, database, action, actor="test", study_id=1, image_id=3)
        settle_hold(released, database, 1, actor="test", image_id=1)  # image 4 names another patient
        with database.write() as transaction:
            transaction.execute(text("UPDATE jobs SET reason = 'Reworded'"))
            shown = plan_reports(transaction.connection, released, 1).shown
            assert [view.analysis_id for view in shown] == [1, 3]


def test_ways_in_and_makers_of_tokens_are_taken_from_the_log(released):
    with disposing(connect(released)) as old, old.write("user:anna") as transaction:
        study_uid = transaction.connection.scalar(text("SELECT study_uid FROM studies WHERE id = 1"))
        transaction.audit("image.received", image_id=1, via="upload")
        transaction.audit("operator.pull", study_uid=study_uid)
        transaction.audit("token.added", name=transaction.connection.scalar(text("SELECT name FROM tokens")))
    with disposing(open_database(released, migrate=True)) as database:
        ways = column(database, "SELECT via FROM images ORDER BY id")
        assert (ways[:2], ways[-1]) == (["upload", "pull"], "C-STORE")
        assert column(database, "SELECT made_by FROM tokens") == ["user:anna"]


def test_what_a_release_stored_is_searched_scored_and_counted_like_the_new(released):
    with disposing(connect(released)) as old, old.write() as transaction:
        run = transaction.connection.exec_driver_sql
        outcome = json.dumps({"findings": {"clusters": [{"score": 0.75}, {"score": 0.5}]}})
        run(f"UPDATE analyses SET marks = 2, outcome = '{outcome}' WHERE id = 1")
        run(
            "INSERT INTO analyses (id, image_id, finished_at, status, marks, outcome)"
            " SELECT 99, image_id, finished_at, status, marks, outcome FROM analyses WHERE id = 1"
        )
        run("DELETE FROM daily_marks")
        run(
            "INSERT INTO daily_marks SELECT substr(CAST(finished_at AS text), 1, 10), unit, 10, 4, finished_at"
            " FROM analyses JOIN images ON images.id = image_id WHERE analyses.id = 1"
        )
        run("UPDATE studies SET patient_name = 'Müller^Chloé' WHERE id = 1")
        transaction.audit("records.searched", studies=[1])
        transaction.audit("labels.exported", images=[1])
    with disposing(open_database(released, migrate=True)) as database, database.read() as connection:
        assert connection.execute(text("SELECT images, marks FROM v_marks_per_day")).all() == [(9, 2)]
        assert connection.scalar(text("SELECT score FROM v_studies WHERE study_id = 1")) == 0.75
        events = EventQuery(connection, Criteria(text="chloe muller")).first_page(connection)
        assert [each.action for each in events[:2]] == ["labels.exported", "records.searched"]
