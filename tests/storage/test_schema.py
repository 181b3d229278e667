from contextlib import closing
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.scheduling.helpers import execute_sql
from wordgraft.service.config import Config, ConfigError
from wordgraft.service.storage import database, schema, tables
from wordgraft.service.storage.store import Store


def test_migrations_match_the_table_definitions(tmp_path, database_url):
    config = Config(tmp_path, database_url=database_url)
    with closing(Store(config)) as store, store.database.read() as connection:
        options = {"version_table": "wordgraft_revision", "compare_server_default": True}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_newer_schema_is_rejected_with_its_revision(tmp_path, database_url):
    config = Config(tmp_path, database_url=database_url)
    Store(config).close()
    execute_sql(tmp_path, database_url, "UPDATE wordgraft_revision SET version_num = '0999'")
    with pytest.raises(ConfigError, match="schema 0999.*Upgrade"):
        Store(config)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql+psycopg2", "postgresql+asyncpg"])
def test_postgresql_url_variants_are_accepted(tmp_path, postgres, scheme):
    url = postgres.create_database().replace("postgresql", scheme) + "?sslmode=disable\n"
    with closing(Store(Config(tmp_path, database_url=url))) as store:
        assert store.database.engine.driver == "psycopg"


@pytest.mark.parametrize(
    "url", ["mysql://me:secret@h/d", "secret", "sqlite://", "postgres://h:x/d"]
)
def test_invalid_url_error_omits_the_url(url):
    with pytest.raises(ConfigError, match="must have the form") as error:
        database.build_database_url(Config(database_url=url))
    assert "secret" not in str(error.value)


def test_missing_database_raises_config_error(tmp_path, postgres):
    url = postgres.get_url("absent").replace("test@", "test:secret@")
    with pytest.raises(ConfigError, match='"absent" does not exist') as error:
        Store(Config(tmp_path, database_url=url))
    assert "secret" not in str(error.value)


def test_invalid_sqlite_file_raises_config_error(tmp_path):
    (tmp_path / "wordgraft.db").write_text("otters " * 1000)
    with pytest.raises(ConfigError, match="not a database"):
        Store(Config(tmp_path))


def test_second_training_node_is_rejected_and_replica_is_accepted(
    tmp_path, database_url, monkeypatch
):
    monkeypatch.setattr("wordgraft.service.storage.locks.IDLE_TIMEOUT_SECONDS", 0)
    config = Config(tmp_path / "a", database_url=database_url or f"sqlite:///{tmp_path}/shared.db")
    with closing(Store(config)):
        for data in ("a", "b"):
            with pytest.raises(ConfigError, match="already training"):
                Store(replace(config, data=tmp_path / data))
        Store(replace(config, replica=True)).close()
    Store(config).close()
