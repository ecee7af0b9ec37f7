"""The migrations build the very schema that the code describes, on both databases."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from node.operate.backup.copying import disposing
from node.settings.model import Settings
from node.state.database.opening import connect, open_database
from node.state.database.tables import metadata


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


def test_the_migrations_and_the_models_agree(tmp_path, database_url, request):
    migrated = open_database(Settings(data_dir=tmp_path / "migrated", database=database_url), migrate=True)
    url = database_url and request.getfixturevalue("postgres").new_database()
    created = connect(Settings(data_dir=tmp_path / "created", database=url), create=True)
    with disposing(migrated), disposing(created), migrated.read() as ours, created.write() as theirs:
        assert compare_metadata(MigrationContext.configure(ours), metadata) == []
        metadata.create_all(theirs.connection)
        assert "jobs" in schema(ours)
        assert schema(ours) == schema(theirs.connection)
