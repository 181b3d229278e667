import itertools
import json
from dataclasses import dataclass

import pytest

from tests.servers import run_app
from tests.topics import generate_topic_lines
from wordgraft.service.cli import main

_model_numbers = itertools.count()


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with run_app(tmp_path_factory.mktemp("cli"), admin_key="admin", read_key="read") as client:
        yield client


@pytest.fixture
def run_cli(service, monkeypatch, capsys, tmp_path):
    """Return a function that runs a command and asserts its exit code.

    Each test has its own working directory and default model.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORDGRAFT_URL", str(service.base_url))
    monkeypatch.setenv("WORDGRAFT_KEY", "admin")
    monkeypatch.setenv("WORDGRAFT_MODEL", f"model-{next(_model_numbers)}")

    def run_command(*arguments, exit_code=0):
        try:
            actual_exit_code = main([str(argument) for argument in arguments])
        except SystemExit as error:
            actual_exit_code = error.code
        result = CommandResult(actual_exit_code, *capsys.readouterr())
        assert actual_exit_code == exit_code, result
        return result

    return run_command


@pytest.fixture
def trained_model(run_cli, tmp_path):
    """Train the test's default model on topics.txt, which creates version 1."""
    (tmp_path / "topics.txt").write_text("\n".join(generate_topic_lines()))
    run_cli("create", "--min-count", 1, "--vector-size", 16, "--sample", 0, "--no-rehearsal")
    run_cli("add", "topics.txt")
