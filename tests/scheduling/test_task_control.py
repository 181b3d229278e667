"""Transient errors, failed tasks, cancel and retry."""

import random
import resource
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    list_texts,
    post_documents,
    read_error,
    read_json,
    send_body,
    wait_until,
)
from tests.scheduling.helpers import (
    block_worker,
    create_documents,
    delete_documents,
    execute_sql,
    export_vectors,
    generate_texts,
    get_model,
    get_task,
    get_word_count,
    queue_documents,
    wait_for_tasks,
)
from tests.servers import run_app
from tests.shared_data import skip_unless
from wordgraft.core import Model
from wordgraft.service.client import Client, Refused, TaskFailed
from wordgraft.service.errors import OutOfMemory
from wordgraft.service.scheduling import memory
from wordgraft.service.thread_start import install_thread_start_check


def cancel_task(api, task_id):
    return api.post(f"/tasks/{task_id}/cancel?wait=true")


def retry_task(api, task_id):
    return api.post(f"/tasks/{task_id}/retry?wait=true")


def test_transient_errors_are_retried_in_queue_order(api, stage_errors):
    create_model(api)
    stage_errors["moss"] = [MemoryError(), RuntimeError("can't start new thread"), MemoryError()]
    ids = [
        queue_documents(api, "moss", *create_documents(a="elm")),
        queue_documents(api, *create_documents(a="oak")),
    ]
    results = [(task["status"], task["error"]) for task in wait_for_tasks(api, ids)]
    assert results == [("succeeded", None)] * 2
    assert (list_texts(api), stage_errors["moss"]) == (["moss", "oak"], [])


def test_failed_task_keeps_its_documents_across_a_restart_for_retry(
    tmp_path, database_url, stage_errors, monkeypatch
):
    with run_app(tmp_path, database_url=database_url) as api:
        create_model(api)
        post_documents(api, *generate_texts(0))
        stage_errors["poison"] = [ZeroDivisionError("poison")] * 6  # batched once, then five times
        with block_worker(api, monkeypatch):
            ids = [queue_documents(api, text) for text in ("heron", "poison", "heron stork")]
        tasks = wait_for_tasks(api, ids)
        assert [task["status"] for task in tasks] == ["succeeded", "failed", "succeeded"]
        error = tasks[1]["error"]
        assert error["code"] == "internal_error" and "poison" not in error["message"]
        assert [get_word_count(api, word) for word in ("heron", "stork", "poison")] == [2, 1, None]
    with run_app(tmp_path, database_url=database_url) as api:
        retried = assert_succeeded(retry_task(api, ids[1]))
        assert (retried["retries"], retried["error"], get_word_count(api, "poison")) == (1, None, 1)
        read_error(retry_task(api, ids[1]), 409, "invalid_task_status")
        read_error(cancel_task(api, ids[1]), 409, "invalid_task_status")


def test_task_fails_after_five_crashes_and_can_be_retried(api, monkeypatch, tmp_path, database_url):
    create_model(api)
    with block_worker(api, monkeypatch):
        ids = [queue_documents(api, "poison"), queue_documents(api, "heron")]
        execute_sql(
            tmp_path / "data", database_url, f"UPDATE tasks SET attempts = 5 WHERE id = {ids[0]}"
        )
    assert wait_for_tasks(api, ids)[0]["error"]["code"] == "crashed"
    assert list_texts(api) == ["heron"]
    assert_succeeded(retry_task(api, ids[0]))
    assert list_texts(api) == ["poison", "heron"]


def test_cancel_discards_a_queued_post_and_ends_its_waits(api, monkeypatch):
    create_model(api)
    with ThreadPoolExecutor() as pool, block_worker(api, monkeypatch):
        ids = [queue_documents(api, text) for text in ("elm", "spam", "oak")]
        waiting = pool.submit(get_task, api, ids[1], wait=True)
        for _ in range(2):
            assert read_json(cancel_task(api, ids[1]))["status"] == "canceled"
        assert waiting.result(60)["status"] == "canceled"
    assert [task["status"] for task in wait_for_tasks(api, ids)] == [
        "succeeded",
        "canceled",
        "succeeded",
    ]
    assert list_texts(api) == ["elm", "oak"]
    assert read_json(api.get("/tasks?status=canceled"))["total"] == 1
    read_error(retry_task(api, ids[1]), 409, "invalid_task_status")
    read_error(cancel_task(api, 2**40), 404, "unknown_task")


def test_cancel_before_batch_commit_preserves_the_other_posts(api, monkeypatch):
    create_model(api)
    post_documents(api, "ash")
    learn = Model.run_update

    def learn_and_cancel(self, progress):
        read_json(cancel_task(api, ids[0]))
        return learn(self, progress)

    with block_worker(api, monkeypatch):
        ids = [queue_documents(api, "spam"), queue_documents(api, "oak")]
        monkeypatch.setattr(Model, "run_update", learn_and_cancel)
    assert [task["status"] for task in wait_for_tasks(api, ids)] == ["canceled", "succeeded"]
    assert (list_texts(api), get_word_count(api, "spam"), get_word_count(api, "oak")) == (
        ["ash", "oak"],
        None,
        1,
    )


def test_cancel_stops_a_running_retrain_and_keeps_the_old_version(api):
    create_model(api, epochs=1)
    post_documents(api, *generate_texts(0, 20_000))
    before = export_vectors(api)
    settings = {"epochs": 1000, "vector_size": 2048, "sample": 0.0}  # hours of training
    task_id = read_json(api.post(f"{MODEL_PATH}/retrain", json=settings), 202)["id"]
    wait_until(lambda: get_task(api, task_id)["progress"] > 0)
    assert read_json(cancel_task(api, task_id))["status"] == "canceled"
    assert export_vectors(api) == before
    assert post_documents(api, "heron")["version"] == 2
    assert (get_model(api)["settings"]["vector_size"], get_model(api)["documents"]) == (8, 20_001)


def test_delete_removes_documents_from_a_failed_task(api, post_and_fail):
    create_model(api)
    task_id = post_and_fail(api, *create_documents(a="elm", b="oak"))
    assert delete_documents(api, id="a")["documents"] == 1
    assert_succeeded(retry_task(api, task_id))
    assert list_texts(api) == ["oak"]


def test_failed_import_keeps_its_file_until_it_is_canceled(api, tmp_path):
    task = read_json(api.post(f"{MODEL_PATH}/import?wait=true", content="2 2\nelm 1 0\noak 0\n"))
    (path,) = tmp_path.glob("data/weights/*/imports/*")
    assert read_json(retry_task(api, task["id"]))["error"] == task["error"] != None  # noqa: E711
    read_json(cancel_task(api, task["id"]))
    wait_until(lambda: not path.exists())


def test_client_cancels_and_retries(make_api, post_and_fail):
    api = make_api()
    create_model(api)
    ids = [post_and_fail(api, *create_documents(a=text)) for text in ("elm", "oak")]
    with Client(str(api.base_url)) as client:
        assert client.retry(ids[0]).status == "succeeded"
        assert client.cancel(client.task(ids[1])).status == "canceled"
        with pytest.raises(TaskFailed, match="was canceled") as failure:
            client.wait(ids[1])
        assert failure.value.code == "canceled"
        with pytest.raises(Refused, match="already taken effect"):
            client.cancel(ids[0])
    assert list_texts(api) == ["elm"]


def test_task_over_the_memory_limit_fails_with_the_estimate(make_server, tmp_path):
    skip_unless(sys.platform == "linux", "needs prlimit")
    server = make_server()
    api, process = server.client, psutil.Process(server.process.pid)
    create_model(api, subwords=True, vector_size=2048, epochs=1)
    post_documents(api, "elm oak")
    limit = process.memory_info().data + (500 << 20)
    process.rlimit(resource.RLIMIT_DATA, (limit, resource.RLIM_INFINITY))
    task = read_json(send_body(api, random.Random(0).randbytes(48_000).hex(" ", 8)))
    assert (task["status"], task["error"]["code"]) == ("failed", "out_of_memory")
    assert "needs at least 3," in task["error"]["message"]
    attempts = execute_sql(
        tmp_path / "data", None, f"SELECT attempts FROM tasks WHERE id = {task['id']}"
    )
    assert attempts == [(5,)]
    post_documents(api, "elm ash")


@pytest.mark.parametrize(
    ("membership", "directory", "limit_name", "usage_key"),
    [
        ("0::/pods/a", "pods", "memory.max", "anon"),
        ("5:cpu:/\n4:memory:/not/mounted", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_available_memory_follows_the_cgroup_limit(
    tmp_path, monkeypatch, membership, directory, limit_name, usage_key
):
    skip_unless(sys.platform == "linux", "needs cgroups")
    (tmp_path / directory).mkdir()
    (tmp_path / directory / limit_name).write_text("9000000\n")
    (tmp_path / directory / "memory.stat").write_text(f"file 3000000\n{usage_key} 4000000\n")
    (tmp_path / "membership").write_text(membership)
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    memory.check_available_memory(5_000_000)
    with pytest.raises(OutOfMemory, match="at least 6 MB more memory, and 5 MB is available"):
        memory.check_available_memory(6_000_000)


def test_time_aware_settings_reject_documents_without_times(api, monkeypatch):
    create_model(api)
    with block_worker(api, monkeypatch):
        retrain = read_json(
            api.post(f"{MODEL_PATH}/retrain", json={"architecture": "time-aware"}), 202
        )["id"]
        text = queue_documents(api, "elm oak")
    tasks = wait_for_tasks(api, [retrain, text])
    assert (tasks[0]["status"], tasks[1]["error"]["code"]) == ("succeeded", "invalid_input")

    assert_succeeded(api.post(f"{MODEL_PATH}/retrain?wait=true", json={"architecture": "cbow"}))
    assert_succeeded(retry_task(api, text))
    response = api.post(f"{MODEL_PATH}/retrain", json={"architecture": "time-aware"})
    assert "tokens and times" in read_error(response, 400, "invalid_input")


def test_thread_that_exits_before_starting_does_not_block_executors(monkeypatch):
    monkeypatch.setattr(
        threading.Thread, "__init__", threading.Thread.__init__
    )  # restores the original at teardown
    install_thread_start_check()
    with ThreadPoolExecutor(1) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "_bootstrap", lambda thread: None)
            with pytest.raises(RuntimeError, match="exited before it started"):
                pool.submit(int)
        assert pool.submit(int, "7").result(60) == 7
