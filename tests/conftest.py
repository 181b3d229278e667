"""Fixtures that run the service. A test that uses `database_url` runs on both databases."""

from contextlib import ExitStack, closing

import pytest

from benchmarks.server_process import ServerProcess
lazy from tests.servers import run_app  # tests of the core need not import the service

pytest_plugins = ["tests.databases", "tests.parallelism", "tests.selection"]


@pytest.fixture
def make_api(tmp_path):
    """Return a function that starts an in-process app and returns its HTTP client.

    Its keyword arguments are fields of Config. The default database is SQLite.
    """
    with ExitStack() as stack:
        yield lambda **config: stack.enter_context(run_app(tmp_path / "data", **config))


@pytest.fixture
def api(make_api, database_url):
    """The HTTP client of an in-process app without background rehearsal, on each database."""
    return make_api(database_url=database_url, rehearsal_delay=1000)


@pytest.fixture
def make_server(tmp_path):
    """Return a function that starts a ServerProcess and, unless `wait=False`, awaits readiness.

    Its other arguments are those of ServerProcess. The default database is SQLite.
    """
    with ExitStack() as stack:

        def start_server(data=tmp_path / "data", wait=True, **config):
            return stack.enter_context(closing(ServerProcess(data, **config))).start(wait)

        yield start_server


@pytest.fixture
def server(make_server, database_url):
    """A ready ServerProcess, parametrized by database."""
    return make_server(database_url=database_url)
