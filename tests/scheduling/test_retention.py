"""Which versions, task records and superseded documents are retained."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    create_model,
    list_texts,
    post_documents,
    read_error,
    read_json,
    request_word,
    wait_until,
)
from tests.scheduling.helpers import (
    create_documents,
    delete_documents,
    execute_sql,
    export_vectors,
    get_documents,
    get_word_count,
    list_versions,
    run_task,
)
from tests.servers import run_app
from wordgraft.service.storage.repositories.pruning import MAX_UNDO_DEPTH
from wordgraft.service.storage.repositories.versions import VersionLink
from wordgraft.service.storage.retention import MAX_USED_VERSIONS, RetentionPolicy, select_versions

START = datetime(2030, 1, 1, tzinfo=UTC)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def create_link(number, created, last_used=None):
    return VersionLink(
        number - 1, f"{number}.checkpoint", None, "update", False, True, created, last_used, 1
    )


def simulate_history(policy, interval, version_count):
    """Apply retention after each of `version_count` versions, and return the final history."""
    history = {}
    for number in range(1, version_count + 1):
        history[number] = create_link(number, START + number * interval)
        retained, _ = select_versions(history, policy, {number}, history[number].created)
        history = {number: history[number] for number in retained}
    return history


def test_history_is_downsampled_to_hourly_and_then_daily_versions():
    history = simulate_history(RetentionPolicy(5, 1000), timedelta(minutes=25), 2400)
    times = sorted(link.created for link in history.values())
    hours = {time.replace(minute=0) for time in times}
    assert all(times[-1].replace(minute=0) - age * HOUR in hours for age in range(25))
    assert all((times[-1] - age * DAY).date() in {t.date() for t in times} for age in range(31))
    assert len(times) <= 5 + 24 + 30


def test_history_does_not_exceed_its_disk_budget():
    history = simulate_history(RetentionPolicy(5, 10), timedelta(minutes=25), 2400)
    assert len(history) == 5 + 10
    assert history[2400].created - history[min(history)].created > 3 * DAY


def test_long_used_version_is_not_evicted_by_versions_requested_once():
    history = {n: create_link(n, START + n * HOUR, START + n * HOUR) for n in range(1, 101)}
    history[1] = create_link(1, START, last_used=START + 30 * HOUR)
    retained, _ = select_versions(history, RetentionPolicy(1, 0), {100}, START + 100 * HOUR)
    assert {1, 99} <= retained and len(retained) == MAX_USED_VERSIONS
    assert select_versions(history, RetentionPolicy(1, 0), {100}, START + 12 * DAY)[0] == {100}


def test_requested_version_is_retained_across_posts_and_a_restart(tmp_path, database_url):
    config = {"database_url": database_url, "keep_versions": 2, "history_bytes": 0}
    with run_app(tmp_path, **config) as api:
        create_model(api)
        post_documents(api, "elm")
        post_documents(api, "elm")
        expected = export_vectors(api, version=2)
        for _ in range(5):
            post_documents(api, "elm")
        wait_until(lambda: list_versions(api) == [7, 6, 2])
    with run_app(tmp_path, **config) as api:
        post_documents(api, "elm")
        wait_until(lambda: list_versions(api) == [8, 7, 2])
        assert export_vectors(api, version=2) == expected
        read_error(request_word(api, "elm", version=3), 404, "unknown_version")
        run_task(api, "rollback", version=2)
        assert get_word_count(api, "elm") == 2


@pytest.fixture
def pruning_api(make_api, database_url, tmp_path, monkeypatch):
    """A service that retains two versions and three task records. `.count_rows` reads a table."""
    monkeypatch.setattr("wordgraft.service.scheduling.maintenance._MIN_TASK_AGE", timedelta(0))
    config = {"keep_versions": 2, "history_bytes": 0, "keep_tasks": 3, "rehearsal_delay": 1000}
    api = make_api(database_url=database_url, **config)
    api.count_rows = lambda table: len(
        execute_sql(tmp_path / "data", database_url, f"SELECT 1 FROM {table}")
    )
    create_model(api)
    return api


def test_documents_are_selectable_by_task_after_task_records_are_pruned(pruning_api, post_and_fail):
    api = pruning_api
    failed_id = post_and_fail(api, {"text": "moss"})
    ids = [post_documents(api, f"elm{n}")["id"] for n in range(8)]
    wait_until(lambda: api.count_rows("tasks") == 3 + 1)
    read_error(api.get(f"/tasks/{ids[0]}"), 404, "unknown_task")
    assert list_texts(api, task=ids[0]) == ["elm0"]
    assert delete_documents(api, task=ids[0])["documents"] == 1
    assert read_json(api.post(f"/tasks/{failed_id}/retry?wait=true"))["status"] == "succeeded"


def test_unreachable_revisions_are_pruned_except_for_rollback_and_undo(pruning_api):
    api = pruning_api
    post_documents(api, *create_documents(a="kept"))
    read_json(api.patch(f"{MODEL_PATH}/versions/1", json={"keep": True}))
    ids = [post_documents(api, *create_documents(a=f"elm{n}"))["id"] for n in range(8)]
    for _ in range(2):
        post_documents(api, *create_documents(b="oak"), "moss")
    # The kept revision, the active one, those that undo can restore, and "oak".
    wait_until(lambda: api.count_rows("details") == 1 + 1 + MAX_UNDO_DEPTH + 1)
    for task_id in reversed(ids[-MAX_UNDO_DEPTH:]):
        delete_documents(api, task=task_id)
    assert get_documents(api)["a"] == f"elm{7 - MAX_UNDO_DEPTH}"
    run_task(api, "rollback", version=1)
    assert get_documents(api) == {"a": "kept"}


@pytest.mark.parametrize("field", ["id", "label", "task", "before"])
def test_purge_of_a_pruned_document_erases_its_words(pruning_api, find_traces, field):
    api = pruning_api
    post_documents(api, "elm")
    read_json(api.patch(f"{MODEL_PATH}/versions/1", json={"keep": True}))
    task = post_documents(
        api, {"id": "a", "text": "zanzibar", "labels": ["x"], "date": "2020-01-01T10:50"}
    )
    delete_documents(api, id="a")
    head = [post_documents(api, "oak")["version"] for _ in range(2)][-1]
    wait_until(lambda: api.count_rows("details") == 0)
    assert find_traces("zanzibar")

    other = {"id": "b", "label": "y", "task": 1000, "before": "2020-01-01T10:50"}[field]
    assert delete_documents(api, purge=True, **{field: other})["version"] == head
    value = {"id": "a", "label": "x", "task": task["id"], "before": "2020-01-01T10:51"}[field]
    purge = delete_documents(api, purge=True, **{field: value})
    assert list_versions(api) == [purge["version"], 1]
    assert find_traces("zanzibar") == []
    assert api.count_rows("pruned_values") == 0
