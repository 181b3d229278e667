"""A pytest plugin that applies the `slow` marker and deselects slow tests by default."""

import pytest

# Fixtures that start a server process, a browser, PostgreSQL or S3.
_SLOW_FIXTURES = {"make_server", "fork_server", "browser", "postgres", "s3"}


def pytest_addoption(parser):
    parser.addoption("--run-slow", action="store_true", help="also run the tests marked slow")


def has_path_arguments(config):
    """Return whether the command line selects tests by path, other than the full suite."""
    suite_paths = {config.rootpath, config.rootpath / "tests"}
    directory = config.invocation_params.dir
    return any((directory / argument).resolve() not in suite_paths for argument in config.args)


@pytest.hookimpl(tryfirst=True)  # before pytest evaluates -m
def pytest_collection_modifyitems(config, items):
    for item in items:
        if _uses_slow_fixture(item):
            item.add_marker("slow")

    options = config.option
    if options.run_slow or options.markexpr or options.keyword or has_path_arguments(config):
        return
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
    items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_report_header(config):
    if not config.option.run_slow:
        return "slow tests: run only with --run-slow, or if selected by path, -k or -m"
    return None


def _uses_slow_fixture(item):
    # `database_url` requests `postgres` dynamically, so that name is not in `fixturenames`.
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    uses_postgres = parameters.get("database_url") == "postgresql"
    return uses_postgres or not _SLOW_FIXTURES.isdisjoint(item.fixturenames)
