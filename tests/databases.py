"""A temporary PostgreSQL server, and a fixture that parametrizes a test by database."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
lazy import psycopg

from benchmarks.server_process import find_free_port
from tests.shared_data import skip_unless


class PostgresServer:
    """A PostgreSQL cluster in `directory`, run with the programs in `bin_directory`."""

    def __init__(self, bin_directory, directory):
        self.directory, self.port = directory, find_free_port()
        self._bin_directory = bin_directory
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL cannot run as root
        self._database_numbers = itertools.count()
        if self._user:
            shutil.chown(directory, self._user)
        self._run_program(
            "initdb", "--auth=trust", "--username=admin", "--no-sync", "--encoding=UTF8"
        )

    def start(self):
        # Tests kill processes but not the kernel, so fsync is unnecessary.
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run_program("pg_ctl", "start", "--log", self.directory / "log", "-o", options)

    def stop(self):
        """Stop without a shutdown checkpoint, which simulates a crash."""
        self._run_program("pg_ctl", "stop", "--mode=immediate")

    def get_url(self, database_name):
        """Return the URL for an unprivileged role, like that of a managed database."""
        return f"postgresql://test@127.0.0.1:{self.port}/{database_name}"

    def get_admin_url(self, database_name):
        """Return the URL for the superuser."""
        return f"postgresql://admin@127.0.0.1:{self.port}/{database_name}"

    def create_database(self):
        """Create an empty database and return its URL."""
        database_name = f"test{next(self._database_numbers)}"
        self.execute(f"CREATE DATABASE {database_name} OWNER test")
        return self.get_url(database_name)

    def drop_database(self, url):
        """Drop the database at `url` and terminate its connections."""
        self.execute(f"DROP DATABASE {url.rsplit('/', 1)[1]} WITH (FORCE)")

    def execute(self, statement):
        """Execute `statement` as the superuser, outside a transaction."""
        with psycopg.connect(self.get_admin_url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run_program(self, program, *arguments):
        command = [self._bin_directory / program, "-D", self.directory / "data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self.directory, check=True, stdout=subprocess.DEVNULL
        )


@pytest.fixture(scope="session")
def postgres():
    """A running PostgresServer. Each xdist worker has its own, so a test may stop it."""
    initdb_path = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    skip_unless(initdb_path, "needs PostgreSQL's initdb, on PATH or in /usr/lib/postgresql")
    with tempfile.TemporaryDirectory() as directory:
        server = PostgresServer(Path(initdb_path).resolve().parent, Path(directory))
        server.start()
        server.execute("CREATE ROLE test LOGIN")
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """The URL of an empty PostgreSQL database, or None for SQLite in the data directory."""
    if request.param == "sqlite":
        yield None
        return
    server = request.getfixturevalue("postgres")
    url = server.create_database()
    yield url
    server.drop_database(url)
