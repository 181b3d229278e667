"""Helpers that run tasks and inspect files, tables and snapshots."""

import asyncio
import random
import threading
from contextlib import contextmanager

import sqlalchemy as sa

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    list_documents,
    read_json,
    request_word,
    wait_until,
)
from wordgraft.service.config import Config
from wordgraft.service.scheduling import handlers
from wordgraft.service.storage.database import build_database_url


def generate_texts(seed, documents=30, words=200):
    rng = random.Random(seed)
    vocabulary, weights = [f"w{n}" for n in range(words)], [1 / (n + 1) for n in range(words)]
    return [" ".join(rng.choices(vocabulary, weights, k=20)) for _ in range(documents)]


def run_task(api, route, **body):
    return assert_succeeded(api.post(f"{MODEL_PATH}/{route}?wait=true", json=body))


def delete_documents(api, **conditions):
    return assert_succeeded(
        api.delete(f"{MODEL_PATH}/documents", params={"wait": True} | conditions)
    )


def get_word_count(api, text, **params):
    """Return the word's count, or None if it is not served."""
    reply = request_word(api, text, **params)
    return None if reply.status_code == 404 else read_json(reply)["count"]


def get_model(api):
    return read_json(api.get(MODEL_PATH))


def list_versions(api):
    return [
        version["version"] for version in read_json(api.get(f"{MODEL_PATH}/versions"))["results"]
    ]


def export_vectors(api, **params):
    reply = api.get(f"{MODEL_PATH}/export", params={"format": "word2vec-binary"} | params)
    assert reply.status_code == 200, reply.text
    return reply.content


def wait_until_idle(api):
    def count_tasks(status):
        return read_json(api.get("/tasks", params={"status": status}))["total"]

    # A task goes from queued to running, so checking in this order misses none.
    wait_until(lambda: not count_tasks("queued") and not count_tasks("running"))


def get_vectors(api, version=None):
    return asyncio.run(api.node.resolver.resolve_version("news", version)).vectors


def list_weight_files(data):
    return sorted((data / "weights").glob("*/[0-9]*/*"))


def execute_sql(data, url, statement):
    engine = sa.create_engine(
        build_database_url(Config(data, database_url=url)), poolclass=sa.NullPool
    )
    with engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


@contextmanager
def block_worker(api, monkeypatch):
    """Block the worker, so that tasks posted inside the block are queued together."""
    handle_tasks, is_blocked, resume = handlers.handle_tasks, threading.Event(), threading.Event()

    def handle_when_resumed(context, records):
        is_blocked.set()
        resume.wait(60)
        return handle_tasks(context, records)

    monkeypatch.setattr(handlers, "handle_tasks", handle_when_resumed)
    read_json(api.post(f"{MODEL_PATH}/rehearse"), 202)
    assert is_blocked.wait(60)
    try:
        yield
    finally:
        resume.set()


def queue_documents(api, *documents):
    return read_json(api.post(f"{MODEL_PATH}/documents", json={"documents": documents}), 202)["id"]


def wait_for_tasks(api, ids):
    wait_until_idle(api)
    return [get_task(api, id) for id in ids]


def get_task(api, task_id, **params):
    return read_json(api.get(f"/tasks/{task_id}", params=params))


def get_documents(api):
    return {row["id"]: row["text"] for row in list_documents(api)}


def create_documents(**texts):
    return [{"id": id, "text": text} for id, text in texts.items()]
