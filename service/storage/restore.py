"""Restores a backup into empty storage."""

import re
import shutil
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import msgspec

from wordgraft.core.errors import CorruptData

from ..config import Config, ConfigError
from .backup import CHUNK_BYTES, MANIFEST_NAME, list_referenced_blobs
from .repositories import models
from .schema import REVISION, check_revision, recreate_schema, upgrade_schema
from .store import Store

_BLOB_NAME = re.compile(r"\w+/\w[\w.-]*")


def restore_backup(config: Config, path: Path) -> list[str]:
    """Restore the backup at `path` atomically, and return the names of its models.

    Raises ConfigError if the storage has models, CorruptData for an invalid backup, and
    UnsupportedFormat if a later release wrote it.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            if MANIFEST_NAME not in archive.namelist():
                raise zipfile.BadZipFile("it has no manifest")
            revision = msgspec.json.decode(archive.read(MANIFEST_NAME))["schema"]
            check_revision("backup", revision)
            with closing(Store(replace(config, replica=False))) as store:
                return _restore_archive(archive, store, revision)
    except (zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise CorruptData(f"{path} is not a complete Wordgraft backup: {error}.") from None


def _restore_archive(archive: zipfile.ZipFile, store: Store, revision: str) -> list[str]:
    members = archive.namelist()
    with store.database.write_schema() as connection:
        if model_count := len(models.list_models(connection)):
            raise ConfigError(
                f"The target storage is not empty (model count: {model_count}). "
                "Restore into a new data directory or database."
            )
        # The rows go into the schema that they came from, and are then migrated like any others.
        for table in recreate_schema(connection, revision):
            for member in members:
                if member.startswith(f"tables/{table.name}/"):
                    connection.execute(table.insert(), msgspec.msgpack.decode(archive.read(member)))
        if not store.database.is_sqlite:
            for name in ("models", "tasks", "batches"):
                sequence = f"pg_get_serial_sequence('{name}', 'id')"
                connection.exec_driver_sql(f"SELECT setval({sequence}, max(id)) FROM {name}")
        upgrade_schema(connection, REVISION)
        for name in list_referenced_blobs(connection):
            if not _BLOB_NAME.fullmatch(name):
                raise zipfile.BadZipFile(f"it refers to the invalid file name {name!r}")
            if f"files/{name}" in archive.NameToInfo:
                with archive.open(f"files/{name}") as source, store.blobs.create_blob(name) as file:
                    shutil.copyfileobj(source, file, CHUNK_BYTES)
        shutil.rmtree(store.cache_directory, ignore_errors=True)
        return [model.info.name for model in models.list_models(connection)]
