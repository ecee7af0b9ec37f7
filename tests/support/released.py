"""What release 0.2.0 wrote, of generated images, at schema revision 0002.

The backup holds a job for each of `REASON_KINDS`, waiting deliveries, a user with an unused link, a token, and
one image that retention had put on record as deleted when the store went away.

The site is the data folder of a killed node, with a backup made just before. It has an account and a token for
each role, and one view of each of these patients, whose IDs are such as OLD-SIDED:

- Delivered, whose mark a reader accepted, and for whom somebody searched;
- Sided, first labelled R, whose correction to L was taken for a duplicate;
- Merged, whose copy under the ID OLD-SURVIVOR was taken for a conflict;
- Waiting, whose results wait for the PACS;
- Queued, who is not yet analyzed.
"""

import json
import tarfile
from pathlib import Path

from alembic import command, config
from sqlalchemy import MetaData, select, text

from node.operate.backup.copying import disposing
from node.settings.model import Settings
from node.state.database.opening import MIGRATIONS, SQLITE_FILE, connect

REASON_KINDS = [  # of the backup's jobs, by image
    *("ineligible", "duplicate", "conflict", "conflict", "ineligible"),
    *("requested", "quarantined", "cancelled", "unreadable", None),
]


def unpack_backup(folder):
    _unpack("backup-0.2.0.tar.xz", folder)
    return folder / "backup"


def unpack_site(folder):
    """Into `data` and `backup`. Returns two heads of the log, and the auditor's token."""
    _unpack("site-0.2.0.tar.xz", folder)
    kept = json.loads((folder / "kept.json").read_text())
    return kept["heads"], kept["auditor"]


def move_into_postgres(data_dir, database_url):
    """As the release would have left its rows there."""
    with (
        disposing(connect(Settings(data_dir=data_dir))) as source,
        disposing(connect(Settings(data_dir=data_dir, database=database_url))) as target,
        source.read() as rows,
        target.write() as transaction,
    ):
        setup = config.Config(attributes={"connection": transaction.connection})
        setup.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(setup, "0002")
        transaction.execute(text("SET LOCAL timezone = 'UTC'"))
        (old := MetaData()).reflect(rows, only=lambda name, _: name != "alembic_version")
        for table in old.sorted_tables:
            for row in rows.execute(select(table)).mappings():
                transaction.execute(table.insert(), row)
            if "id" in table.c:
                counter = f"pg_get_serial_sequence('{table.name}', 'id')"
                transaction.execute(text(f"SELECT setval({counter}, max(id)) FROM {table.name}"))
    (data_dir / SQLITE_FILE).unlink()


def _unpack(name, folder):
    with tarfile.open(Path(__file__).with_name(name)) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (file := folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
