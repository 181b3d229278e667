"""Training edge cases, concurrent updates and memory growth, over HTTP."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.api.helpers import (
    MODEL_PATH,
    TEXT,
    assert_succeeded,
    create_model,
    post_documents,
    read_error,
    read_json,
    request_word,
    send_body,
)

REQUEST_TEMPLATE = (
    b"GET /models/news/neighbors?word=unknown%020d HTTP/1.1\r\nHost: localhost\r\n\r\n"
)


def test_counts_below_min_count_persist_across_restart(server):
    api = server.client
    create_model(api, min_count=3)
    post_documents(api, "otter swims home")
    post_documents(api, "otter swims home")
    server.kill()
    server.start()
    assert "seen 2 times, needs 3" in read_error(request_word(api, "otter"), 404, "unknown_word")
    post_documents(api, "otter swims home")
    for word in "otter", "swims", "home":
        assert read_json(request_word(api, word))["count"] == 3


def test_untrainable_post_returns_note(api):
    for min_count, text in (1, "echo echo echo echo"), (5, "one two"), (1, ""):
        create_model(api, min_count=min_count)
        assert "trained" in post_documents(api, text)["note"]
        assert "trained" in assert_succeeded(send_body(api, text))["note"]
        assert post_documents(api, *[TEXT] * 5)["note"] is None
        assert read_json(api.get(f"{MODEL_PATH}/neighbors?word=otters"))["results"]
        api.delete(MODEL_PATH)


def test_out_of_range_alpha_is_rejected(make_api):
    api = make_api()
    assert "alpha" in read_error(api.put(MODEL_PATH, json={"alpha": 1e30}), 400, "invalid_input")
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    assert "alpha" in read_error(
        api.post(f"{MODEL_PATH}/retrain", json={"alpha": 1e30}), 400, "invalid_input"
    )


def test_concurrent_queries_read_consistent_versions(make_api, database_url):
    api = make_api(database_url=database_url, threads=2, keep_versions=1000)
    create_model(api)
    post_documents(api, "anchor words")
    posts_finished = threading.Event()

    def get_neighbors(**version):
        return read_json(
            api.get(f"{MODEL_PATH}/neighbors", params={"word": "anchor", "k": 1000} | version)
        )

    def poll_neighbors():
        responses = [get_neighbors()]
        while not posts_finished.wait(0.005):
            responses.append(get_neighbors())
        return responses

    with ThreadPoolExecutor(6) as pool:
        readers = [pool.submit(poll_neighbors) for _ in range(2)]
        try:
            tasks = list(
                pool.map(lambda n: post_documents(api, f"anchor left{n} right{n}"), range(200))
            )
        finally:
            posts_finished.set()
    responses = [response for reader in readers for response in reader.result()] + [get_neighbors()]
    assert len({response["version"] for response in responses}) > 2
    for response in responses:
        trained_indexes = [
            n for n, task in enumerate(tasks) if task["version"] <= response["version"]
        ]
        expected = {"words", *(f"{side}{n}" for n in trained_indexes for side in ("left", "right"))}
        assert {result["word"] for result in response["results"]} == expected
    for response in responses[:: len(responses) // 5]:
        assert response == get_neighbors(version=response["version"])


def test_unknown_word_queries_do_not_leak_memory(make_server):
    server = make_server()
    create_model(server.client)
    assert_succeeded(send_body(server.client, TEXT))
    process = psutil.Process(server.process.pid)

    def measure_rss_after_queries(indexes):
        # Pipelined, since a client that waits for each response would take a minute.
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
            for start in indexes[::200]:
                connection.sendall(
                    b"".join(REQUEST_TEMPLATE % n for n in range(start, start + 200))
                )
                responses = b""
                while responses.count(b"}}") < 200:
                    responses += connection.recv(1 << 20) or pytest.fail(
                        "the server closed the connection"
                    )
                assert responses.count(b"unknown_word") == 200
        return process.memory_info().rss

    baseline_rss = measure_rss_after_queries(range(10_000))
    # Retaining the unknown words would take at least 7 MB.
    assert measure_rss_after_queries(range(10_000, 100_000)) - baseline_rss < 3_000_000
