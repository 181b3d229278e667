import subprocess

import pytest

from tests.scheduling.helpers import execute_sql
from wordgraft.core import Model
from wordgraft.core.errors import TrainingDiverged


@pytest.fixture
def find_traces(tmp_path, database_url, request):
    """Return a function that lists the data and database files that contain a string."""

    def find_files(text):
        directories = [tmp_path]
        if database_url:
            server = request.getfixturevalue("postgres")
            server.execute("CHECKPOINT")
            query = "SELECT oid FROM pg_database WHERE datname = current_database()"
            ((oid,),) = execute_sql(tmp_path, database_url, query)
            directories.append(server.directory / f"data/base/{oid}")
        files = [path for directory in directories for path in directory.rglob("*")]
        # A subprocess reads them, since closing a descriptor would drop SQLite's POSIX locks.
        command = ["grep", "--files-with-matches", "--no-messages", "-F", text, *files]
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()

    return find_files


@pytest.fixture
def stage_errors(monkeypatch):
    """A dict from a document's text to the errors that staging it raises, one per attempt."""
    errors, stage = {}, Model.stage_documents

    def stage_or_raise(self, batches):
        batches = list(batches)
        staged_count = stage(self, batches)
        for content in (content for _, contents in batches for content in contents):
            if isinstance(content, bytes) and errors.get(content.decode()):
                raise errors[content.decode()].pop(0)
        return staged_count

    monkeypatch.setattr(Model, "stage_documents", stage_or_raise)
    monkeypatch.setattr("wordgraft.service.scheduling.runner._FIRST_RETRY_SECONDS", 0.001)
    return errors


@pytest.fixture
def post_and_fail(stage_errors):
    """Return a function that posts documents in a task that fails once, and returns its id."""

    def post_failing_task(api, *documents):
        stage_errors[documents[0]["text"]] = [TrainingDiverged("Training diverged.")]
        task = api.post("/models/news/documents?wait=true", json={"documents": documents}).json()
        assert (task["status"], task["error"]["code"]) == ("failed", "diverged")
        return task["id"]

    return post_failing_task
