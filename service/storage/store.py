"""Opens the database, the blob store and the locks of one installation."""

from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from wordgraft.core.errors import UnsupportedFormat

from ..config import Config, ConfigError
from ..errors import Unavailable
from .blobs.base import BlobStore
from .blobs.local import LocalBlobStore
from .database import Database, build_database_url
from .locks import AdvisoryLocks, ModelLocks, lock_file
from .schema import migrate_database
from .tables import installation
from .usage import VersionUsage


class Store:
    def __init__(self, config: Config) -> None:
        """Migrate the database and, except on a replica, lock it. Raises ConfigError."""
        with ExitStack() as stack:
            try:
                self._open_resources(config, stack)
            except UnsupportedFormat as error:
                raise ConfigError(str(error)) from None
            except (Unavailable, sa.exc.DBAPIError) as error:
                cause = getattr(error.__cause__, "orig", error.__cause__)
                raise ConfigError(f"Cannot open the storage: {cause or error}") from None
            except OSError as error:
                raise ConfigError(f"Cannot use the data directory: {error}") from None
            self.close = stack.pop_all().close

    def _open_resources(self, config: Config, stack: ExitStack) -> None:
        url = build_database_url(config)
        config.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.database = Database(url)
        stack.callback(self.database.close)
        if not config.replica:
            stack.enter_context(lock_file(config.data / "trainer.lock"))
            if self.database.is_sqlite:
                stack.enter_context(lock_file(Path(f"{url.database}.lock")))
        migrate_database(self.database)
        self.database.allocate_reserve()
        with self.database.read() as connection:
            installation_id = connection.execute(sa.select(installation.c.id)).scalar_one()
        self.usage = VersionUsage(self.database)
        self.blobs = _open_blob_store(config, installation_id)
        self.cache_directory = config.data / "cache" / installation_id
        self.locks = ModelLocks()
        if not (config.replica or self.database.is_sqlite):
            self.locks = AdvisoryLocks(self.database, exclusive=config.weights_url is None)
            stack.callback(self.locks.close)


def _open_blob_store(config: Config, prefix: str) -> BlobStore:
    if config.weights_url is None:
        return LocalBlobStore(config.data / "weights" / prefix)
    url = urlsplit(config.weights_url)
    if not url.scheme:
        return LocalBlobStore(Path(config.weights_url) / prefix)
    if url.scheme == "file" and not url.netloc:
        return LocalBlobStore(Path(unquote(url.path)) / prefix)
    if url.scheme != "s3" or not url.netloc or "@" in url.netloc:
        raise ConfigError(
            "weights_url must be s3://bucket/prefix, without credentials, or a directory path; "
            f"received the scheme {url.scheme!r}."
        )
    try:
        from .blobs.s3 import S3BlobStore
    except ImportError:
        raise ConfigError("An s3:// weights_url requires boto3: install wordgraft[s3].") from None
    blobs = S3BlobStore(url.netloc, f"{url.path.strip('/')}/{prefix}".lstrip("/"), config.data)
    blobs.list_directories()  # fails the start on a wrong bucket or key
    return blobs
