"""The commands `cancel` and `retry`, and the document counts that finished tasks print."""

import json
from pathlib import Path

import pytest

from wordgraft.core import Model
from wordgraft.core.errors import TrainingDiverged


def write_documents(file_name, **text_by_id):
    records = ({"id": document_id, "text": text} for document_id, text in text_by_id.items())
    Path(file_name).write_text("\n".join(map(json.dumps, records)))
    return file_name


def list_texts(run_cli):
    return sorted(document["text"] for document in run_cli("documents", "--json").json["results"])


@pytest.fixture
def initial_documents(run_cli):
    """Create version 1 from the documents `a` and `b`."""
    run_cli("create", "--min-count", 1, "--no-rehearsal")
    run_cli("add", write_documents("initial.jsonl", a="elm", b="oak"))


@pytest.fixture
def failed_task_id(run_cli, initial_documents, monkeypatch):
    """The id of a failed task that posted the document "fern"."""

    def raise_diverged(*args, **kwargs):
        raise TrainingDiverged("Training diverged.")

    path = write_documents("failing.jsonl", c="fern")
    with monkeypatch.context() as patch:
        patch.setattr(Model, "stage_documents", raise_diverged)
        task_id = run_cli("add", path, "--no-wait", "--json").json["id"]
        message = run_cli("wait", task_id, exit_code=1).stderr
    assert f"`wordgraft retry {task_id}`" in message and f"`wordgraft cancel {task_id}`" in message
    return task_id


def test_retry_trains_on_the_documents_of_a_failed_task(run_cli, failed_task_id):
    run_cli("word", "fern", exit_code=3)
    assert f"Task {failed_task_id} succeeded" in run_cli("retry", failed_task_id).stdout
    assert run_cli("word", "fern", "--json").json["count"] == 1
    for command in "retry", "cancel":
        result = run_cli(command, failed_task_id, "--json", exit_code=1)
        assert result.json["error"]["code"] == "invalid_task_status"


def test_retry_with_no_wait_prints_the_wait_command(run_cli, failed_task_id):
    output = run_cli("retry", failed_task_id, "--no-wait").stdout
    assert f"`wordgraft wait {failed_task_id}`" in output
    task = run_cli("wait", failed_task_id, "--json").json
    assert (task["status"], task["retries"]) == ("succeeded", 1)


def test_cancel_discards_the_documents_of_a_failed_task(run_cli, failed_task_id):
    assert run_cli("cancel", failed_task_id).stdout == f"Task {failed_task_id} is canceled.\n"
    assert run_cli("cancel", failed_task_id, "--json").json["status"] == "canceled"
    message = run_cli("wait", failed_task_id, exit_code=1).stderr
    assert "canceled" in message and "retry" not in message
    run_cli("retry", failed_task_id, exit_code=1)
    assert list_texts(run_cli) == ["elm", "oak"]


def test_cancel_stops_a_retrain_and_preserves_the_vectors(run_cli, trained_model):
    expected_export = run_cli("export").stdout
    slow_settings = "--epochs", 1000, "--vector-size", 2048, "--window", 100
    task_id = run_cli("retrain", *slow_settings, "--no-wait", "--json").json["id"]
    run_cli("cancel", task_id)
    canceled_tasks = run_cli("tasks", "--status", "canceled", "--json").json["results"]
    assert task_id in [task["id"] for task in canceled_tasks]
    assert run_cli("export").stdout == expected_export


@pytest.mark.parametrize("command", ["cancel", "retry"])
def test_task_control_requires_an_existing_task_and_the_admin_key(run_cli, command):
    run_cli(command, 2**40, exit_code=3)
    run_cli(command, 2**40, "--key", "read", exit_code=5)


def test_add_prints_unchanged_and_replaced_counts(run_cli, initial_documents):
    output = run_cli("add", write_documents("a.jsonl", a="elm", b="ash", c="fern")).stdout
    assert "Skipped 1 unchanged document." in output
    assert "Replaced 1 document that had the same ids." in output
    assert "Withdrew" not in output
    assert "Replaced" not in run_cli("add", write_documents("b.jsonl", d="moss")).stdout


@pytest.mark.parametrize("command", ["delete", "rollback"])
def test_undo_prints_withdrawn_and_restored_counts(run_cli, initial_documents, command):
    path = write_documents("a.jsonl", a="ash", b="birch", c="fern")
    task = run_cli("add", path, "--json").json
    assert task["replaced"] == 2
    arguments = ["--task", task["id"]] if command == "delete" else [1]
    assert "Withdrew 3 documents and restored 2." in run_cli(command, *arguments).stdout
    assert list_texts(run_cli) == ["elm", "oak"]


def test_rollback_of_a_delete_prints_the_restored_count(run_cli, initial_documents):
    assert "Withdrew 1 document and restored 0." in run_cli("delete", "--id", "a").stdout
    assert "Withdrew 0 documents and restored 1." in run_cli("rollback", 1).stdout
    assert list_texts(run_cli) == ["elm", "oak"]
