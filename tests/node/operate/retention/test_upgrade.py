"""Retention and delivery take over what the release has stored."""

from sqlalchemy import text

from node.dicom.deflate import inflated
from node.operate.backup.copying import disposing
from node.operate.retention.names import remove_some_names
from node.settings.model import Settings
from node.state.database.opening import connect, open_database
from tests.support.released import unpack_backup


def test_a_study_whose_files_the_release_deleted_loses_its_name(tmp_path):
    settings = Settings(data_dir=unpack_backup(tmp_path))
    with disposing(connect(settings)) as database, database.write() as transaction:
        bare = transaction.connection.scalar(text("SELECT study_id FROM images WHERE purged_at IS NOT NULL"))
        for table in ("images", "results"):
            gone = f"UPDATE {table} SET purged_at = '2025-01-01 00:00:00.000000' WHERE study_id = :id"
            transaction.execute(text(gone), {"id": bare})
        transaction.execute(text("UPDATE studies SET report_due_at = NULL"))
        names = dict(transaction.execute(text("SELECT id, patient_name FROM studies")).all())
    assert names[bare]
    with disposing(open_database(settings, migrate=True)) as database:
        assert remove_some_names(database) and not remove_some_names(database)
        with database.read() as connection:
            assert dict(connection.execute(text("SELECT id, patient_name FROM studies")).all()) == names | {
                bare: ""
            }


def test_its_plain_results_go_out_as_they_are(tmp_path):
    files = [file.read_bytes() for file in unpack_backup(tmp_path).glob("results/*/*.dcm")]
    assert files and list(map(inflated, files)) == files
