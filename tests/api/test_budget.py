"""Large requests share one memory budget, and small requests bypass it."""

import asyncio
import gzip
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from tests.api.helpers import MODEL_PATH, assert_succeeded, read_error, read_json
from tests.shared_data import skip_unless
from wordgraft.core import Vectors
from wordgraft.service.api import limits
from wordgraft.service.api.budget import MemoryBudget, Reservation
from wordgraft.service.api.errors import ApiError
from wordgraft.service.api.limits import MIB

LARGE_SEARCH = {"queries": [{"positive": [f"w{index}"], "k": 10_000} for index in range(100)]}


def import_random_vectors(api, word_count=11_000, vector_size=64):
    vectors = np.random.default_rng(0).standard_normal((word_count, vector_size), np.float32)
    rows = (b"w%d %s\n" % (index, vector.tobytes()) for index, vector in enumerate(vectors))
    body = b"%d %d\n" % vectors.shape + b"".join(rows)
    assert_succeeded(
        api.post(f"{MODEL_PATH}/import?wait=true&format=word2vec-binary", content=body)
    )


def test_reservations_queue_in_order_and_grow_without_deadlock():
    budget, granted_indexes, totals = MemoryBudget(100 * MIB), [], []

    async def run_request(index):
        with Reservation(budget) as reservation:
            await reservation.ensure_size(40 * MIB)
            granted_indexes.append(index)
            await asyncio.sleep(0)
            await reservation.ensure_size(300 * MIB)
            await asyncio.sleep(0)
            totals.append(budget.reserved_bytes)

    async def run_requests():
        await asyncio.gather(*map(run_request, range(10)))

    asyncio.run(run_requests())
    assert granted_indexes == list(range(10))
    assert max(totals) < 400 * MIB and budget.reserved_bytes == 0


def test_full_queue_rejects_request_and_canceled_waiter_is_removed(monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED_REQUESTS", 1)
    budget = MemoryBudget(MIB)

    async def run_requests():
        with Reservation(budget) as holder:
            await holder.ensure_size(10 * MIB)
            waiter = asyncio.create_task(Reservation(budget).ensure_size(10 * MIB))
            await asyncio.sleep(0)
            with pytest.raises(ApiError, match="WORDGRAFT_REQUEST_MEMORY_BYTES"):
                await Reservation(budget).ensure_size(10 * MIB, has_timeout=False)
            waiter.cancel()
            await asyncio.wait([waiter])

    asyncio.run(run_requests())
    assert (budget.reserved_bytes, len(budget.waiters)) == (0, 0)


def test_exhausted_budget_delays_large_requests_only(make_api, monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_TIMEOUT_SECONDS", 0.05)
    api = make_api(request_memory_bytes=MIB)
    import_random_vectors(api)
    started, unblocked, search = threading.Event(), threading.Event(), Vectors.search

    def search_when_unblocked(vectors, queries):
        if len(queries) > 1:
            started.set()
            unblocked.wait(60)
        return search(vectors, queries)

    monkeypatch.setattr(Vectors, "search", search_when_unblocked)
    large_body = gzip.compress(b'{"documents": ["otters"%s]}' % (b" " * 3 * MIB))
    with ThreadPoolExecutor() as pool:
        running_search = pool.submit(api.post, f"{MODEL_PATH}/search", json=LARGE_SEARCH)
        assert started.wait(60)
        queued_post = pool.submit(api.post, "/models/large/documents", content=large_body)
        for response in (
            api.post(f"{MODEL_PATH}/search", json=LARGE_SEARCH),
            api.post(f"{MODEL_PATH}/sentences", json={"texts": ["w1"] * 2048}),
            api.post("/v1/embeddings", json={"model": "news", "input": ["w1"] * 2048}),
            api.post(f"{MODEL_PATH}/predict", json={"text": "w1 " * 100_000}),
            api.get(f"{MODEL_PATH}/export"),
            api.get("/backup"),
        ):
            read_error(response, 429, "server_busy")
            assert response.headers["retry-after"] == "1"
        read_json(api.get("/health"))
        read_json(api.get(f"{MODEL_PATH}/neighbors?word=w1&deny=w2"))
        assert_succeeded(
            api.post("/models/small/documents?wait=true", json={"documents": ["otters"]})
        )
        assert not queued_post.done()
        unblocked.set()
        results = read_json(running_search.result())["results"]
        assert read_json(queued_post.result(), 202)["documents"] == 1
    assert [len(query_results) for query_results in results] == [10_000] * 100
    assert results[-1][:10] == read_json(api.get(f"{MODEL_PATH}/neighbors?word=w99"))["results"]


def test_large_requests_fit_in_limited_memory(make_server):
    skip_unless(hasattr(resource, "prlimit"), "needs Linux, to limit a running process")
    server = make_server(threads=1)
    api, process = server.client, psutil.Process(server.process.pid)
    import_random_vectors(api)
    memory_limit = process.memory_info().data + 600 * MIB
    process.rlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    with ThreadPoolExecutor(6) as pool:
        responses = pool.map(
            lambda _: api.post(f"{MODEL_PATH}/search", json=LARGE_SEARCH), range(6)
        )
        assert [response.status_code for response in responses] == [200] * 6
    tokens = b'"ab",' * (25 * MIB)
    # The invalid first document ends the post early, but not before a full-body decode would.
    body = gzip.compress(b'{"documents":[{"text":"a","date":"x"},%s"ab"]}' % tokens, 1)
    assert "documents[0]" in read_error(
        api.post(f"{MODEL_PATH}/documents", content=body), 400, "invalid_input"
    )
    body = gzip.compress(b'{"documents":[{"tokens":[%s"ab"]}]}' % tokens, 1)
    read_error(api.post(f"{MODEL_PATH}/documents", content=body), 413, "too_large")
