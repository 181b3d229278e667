"""Batched updates, repeated ids, uploads and shutdown."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    list_documents,
    list_texts,
    post_documents,
    read_error,
    read_json,
    send_body,
    wait_until,
)
from tests.scheduling.helpers import (
    block_worker,
    delete_documents,
    execute_sql,
    export_vectors,
    generate_texts,
    get_model,
    get_word_count,
    list_weight_files,
    queue_documents,
    wait_for_tasks,
)
from tests.servers import run_app
from wordgraft.core import Model
from wordgraft.service.errors import Unavailable


def test_async_updates_are_batched_into_one_version(api, monkeypatch):
    monkeypatch.setattr("wordgraft.service.scheduling.runner._STREAM_INTERVAL_SECONDS", 3)
    create_model(api)
    post_documents(api, "elm oak")
    with block_worker(api, monkeypatch):
        burst = [queue_documents(api, "elm oak") for _ in range(20)]
    wait_until(lambda: read_json(api.get(f"/tasks/{burst[-1]}"))["version"])
    later = [queue_documents(api, "elm ash") for _ in range(10)]
    assert len({task["version"] for task in wait_for_tasks(api, later)}) == 1


def test_batched_posts_keep_the_last_revision_of_each_id(api, monkeypatch):
    create_model(api)
    post_documents(api, {"id": "a", "text": "elm"}, {"id": "b", "text": "oak"})
    with block_worker(api, monkeypatch):
        ids = [
            queue_documents(api, {"id": "a", "text": "ash"}, {"id": "b", "text": "fir"}, "moss"),
            queue_documents(api, {"id": "a", "text": "yew"}, {"id": "b", "text": "oak"}, "moss"),
        ]
    assert [(task["version"], task["unchanged"]) for task in wait_for_tasks(api, ids)] == [
        (2, 0),
        (2, 0),
    ]
    assert [task["replaced"] for task in wait_for_tasks(api, ids)] == [2, 2]
    assert sorted(list_texts(api)) == ["moss", "moss", "oak", "yew"]
    counts = [get_word_count(api, word) for word in ("moss", "oak", "yew", "elm", "ash", "fir")]
    assert counts == [2, 1, 1, None, None, None]


def test_task_that_raises_during_shutdown_is_requeued(tmp_path, monkeypatch):
    def raise_after_stop(self, progress):
        with suppress(Exception):
            wait_until(lambda: progress(0.5))  # blocks until progress() raises at shutdown
        raise RuntimeError("cannot schedule new futures after interpreter shutdown")

    with monkeypatch.context() as patch, run_app(tmp_path) as api:
        create_model(api)
        patch.setattr(Model, "run_update", raise_after_stop)
        task = queue_documents(api, "heron stork")
        wait_until(lambda: read_json(api.get(f"/tasks/{task}"))["progress"])
    with run_app(tmp_path) as api:
        assert wait_for_tasks(api, [task])[0]["status"] == "succeeded"
        assert get_word_count(api, "heron") == 1


def test_full_queue_rejects_posts(make_api, monkeypatch):
    api = make_api(max_queue=3)
    create_model(api)
    with block_worker(api, monkeypatch):
        ids = [queue_documents(api, "elm"), queue_documents(api, "oak")]
        read_error(send_body(api, "ash"), 429, "queue_full")
    wait_for_tasks(api, ids)
    assert list_texts(api) == ["elm", "oak"]


def test_repeated_large_post_is_stored_once(api, tmp_path, database_url):
    def build_body(changed=()):
        lines = ({"id": f"n{n}", "text": "oak" if n in changed else "elm"} for n in range(9000))
        return "\n".join(map(json.dumps, lines))

    create_model(api)
    assert_succeeded(send_body(api, build_body(), "application/x-ndjson"))
    stored_size = partial(
        execute_sql, tmp_path / "data", database_url, "SELECT sum(length(body)) FROM batches"
    )
    size = stored_size()
    repeated = assert_succeeded(send_body(api, build_body(), "application/x-ndjson"))
    assert (repeated["version"], repeated["unchanged"]) == (1, 9000)
    wait_until(lambda: stored_size() == size)

    last = assert_succeeded(send_body(api, build_body(changed={1, 8000}), "application/x-ndjson"))
    assert (
        get_word_count(api, "elm"),
        get_word_count(api, "oak"),
        get_model(api)["documents"],
    ) == (8998, 2, 9000)
    assert [row["id"] for row in list_documents(api, task=last["id"])] == ["n1", "n8000"]
    assert delete_documents(api, task=last["id"])["documents"] == 2
    assert (get_word_count(api, "elm"), get_word_count(api, "oak")) == (9000, None)


def test_upload_with_missing_staged_batch_is_rejected(api, tmp_path, database_url):
    def list_staged_batches():
        return execute_sql(tmp_path / "data", database_url, "SELECT batch_id FROM batch_headers")

    async def generate_chunks():
        yield [b"elm oak"] * 9000
        await asyncio.to_thread(wait_until, lambda: len(list_staged_batches()) == 3)
        execute_sql(tmp_path / "data", database_url, "DELETE FROM batch_headers WHERE batch_id = 3")

    with pytest.raises(Unavailable, match="Send it again"):
        asyncio.run(api.node.documents.add_documents("news", generate_chunks()))
    assert read_json(api.get("/models"))["results"] == []
    wait_until(lambda: not list_staged_batches())


def test_document_ids_are_scoped_to_their_model(api):
    create_model(api)
    post_documents(api, {"id": "a", "text": "elm", "labels": ["x"]})
    other = {"documents": [{"id": "a", "text": "elm", "labels": ["x"]}]}
    assert (
        assert_succeeded(api.post("/models/other/documents?wait=true", json=other))["unchanged"]
        == 0
    )
    assert delete_documents(api, label="x", purge=True)["documents"] == 1
    assert read_json(api.get("/models/other/documents?id=a"))["total"] == 1


def test_model_deletion_ends_waits_and_deletes_files(api, monkeypatch, tmp_path):
    create_model(api)
    post_documents(api, *generate_texts(0))
    first = export_vectors(api)
    with ThreadPoolExecutor() as pool, block_worker(api, monkeypatch):
        waiting = pool.submit(send_body, api, "heron")
        wait_until(lambda: read_json(api.get("/tasks"))["total"] == 3)
        api.delete(MODEL_PATH).raise_for_status()
        assert read_json(waiting.result())["error"]["code"] == "unknown_model"
    data = tmp_path / "data"
    wait_until(lambda: not list_weight_files(data) and not list(data.glob("cache/*/*")))
    create_model(api)
    post_documents(api, *generate_texts(0))
    assert export_vectors(api) == first


def test_overdue_rehearsal_is_interleaved_with_updates(make_api, monkeypatch):
    api = make_api(rehearsal_delay=1000)
    monkeypatch.setattr(
        Model, "is_rehearsal_overdue", property(lambda self: self.rehearsal_owed > 500)
    )
    create_model(api, rehearsal=True, epochs=5)
    post_documents(api, *generate_texts(0, 300))
    for seed in range(30):
        post_documents(api, *generate_texts(seed, 1))
        assert get_model(api)["rehearsal_owed"] <= 500 + 4 * 20
