"""Reading and marking a model's retained versions."""

from ..schemas.records import Page, Version
from ..storage.database import Database
from ..storage.repositories import models, versions


class VersionService:
    """Every method raises UnknownModel, and those that take `number` raise UnknownVersion."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def list_versions(self, name: str, offset: int, limit: int) -> Page[Version]:
        """Return a page of the retained versions, newest first."""
        with self._database.read() as connection:
            return versions.list_versions(
                connection, models.get_model(connection, name).id, offset, limit
            )

    def get_version(self, name: str, number: int) -> Version:
        with self._database.read() as connection:
            model_id = models.get_model(connection, name).id
            return versions.get_version(connection, model_id, number)

    def set_keep(self, name: str, number: int, keep: bool) -> Version:
        """Set whether retention must keep the version, and return it."""
        with self._database.write() as connection:
            return versions.set_keep(
                connection, models.get_model(connection, name).id, number, keep
            )
