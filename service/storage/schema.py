"""Migrates a database to this release's schema."""

import sqlalchemy as sa
lazy from alembic import command, config

from wordgraft.core.errors import UnsupportedFormat

from .database import Database
from .tables import UtcDateTime, installation, metadata

REVISION = "0002"  # the newest migration, named here so that most starts need not load Alembic

_MIGRATION_LOCK = 0x77675F6D6967
_REVISION_TABLE = "wordgraft_revision"


def migrate_database(database: Database) -> None:
    with database.read() as connection:
        if _read_revision(connection) == REVISION:
            return

    with database.write_schema() as connection:
        if not database.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        check_revision("database", _read_revision(connection))
        upgrade_schema(connection, REVISION)


def upgrade_schema(connection: sa.Connection, revision: str) -> None:
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "wordgraft.migrations:.")
    command.upgrade(settings, revision)


def recreate_schema(connection: sa.Connection, revision: str) -> list[sa.Table]:
    """Replace all tables with empty ones as of `revision`, and return those in dependency order."""
    installation_id = connection.scalar(sa.select(installation.c.id))
    metadata.drop_all(connection)
    connection.exec_driver_sql(f"DROP TABLE {_REVISION_TABLE}")
    other_tables = set(sa.inspect(connection).get_table_names())
    upgrade_schema(connection, revision)
    connection.execute(installation.update().values(id=installation_id))

    reflected = sa.MetaData()
    reflected.reflect(connection, only=lambda name, _: name not in other_tables)
    for column in (column for table in reflected.tables.values() for column in table.columns):
        if isinstance(column.type, sa.DateTime):
            column.type = UtcDateTime()
        elif isinstance(column.type, sa.JSON):
            column.type = sa.JSON(none_as_null=True)
    return reflected.sorted_tables


def check_revision(source_name: str, revision: str) -> None:
    if revision > REVISION:
        raise UnsupportedFormat(
            f"The {source_name} has schema {revision}, and this release reads up to schema "
            f"{REVISION}. Upgrade Wordgraft."
        )


def _read_revision(connection: sa.Connection) -> str:
    if not sa.inspect(connection).has_table(_REVISION_TABLE):
        return ""
    return connection.exec_driver_sql(f"SELECT version_num FROM {_REVISION_TABLE}").scalar() or ""
