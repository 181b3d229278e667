"""A download that is aborted or stalls releases its generator, snapshot, thread and memory."""

import gc
import os
import socket
import threading
import time
from contextlib import closing

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    TEXT,
    assert_succeeded,
    create_model,
    read_json,
    send_body,
    wait_until,
)
from wordgraft.core import formats
from wordgraft.service.api import limits


def open_download(api, path):
    """Return a socket that has received the start of the response to `path`."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 10)
    connection.settimeout(30)
    connection.connect(("127.0.0.1", api.base_url.port))
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    assert connection.recv(12) == b"HTTP/1.1 200"
    return connection


def count_download_threads():
    return sum(thread.name.startswith("wordgraft-download") for thread in threading.enumerate())


@pytest.fixture
def disabled_gc():
    """The server collects rarely, so a collection must not be what closes a generator."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("disabled_gc")
@pytest.mark.parametrize("is_stalled", [False, True])
def test_abandoned_backup_does_not_block_purge(api, monkeypatch, is_stalled):
    monkeypatch.setattr(limits, "WRITE_TIMEOUT_SECONDS", 0.3 if is_stalled else 600)
    create_model(api, epochs=1)
    assert_succeeded(send_body(api, ("otters" + " " * 100_000 + "\n") * 300))
    task = assert_succeeded(send_body(api, "secret"))
    with open_download(api, "/backup") as connection:
        if not is_stalled:
            connection.close()
        wait_until(lambda: count_download_threads() == 0)
        assert_succeeded(
            api.delete(f"{MODEL_PATH}/documents?task={task['id']}&purge=true&timeout=20")
        )


@pytest.fixture
def infinite_export(make_api, monkeypatch):
    """Return a client of a service with infinite exports, and the list of their generators."""
    monkeypatch.setattr(limits, "WRITE_TIMEOUT_SECONDS", 1)
    api, generators = make_api(), []
    create_model(api)
    assert_succeeded(send_body(api, TEXT))

    def export_random_bytes(*args, **kwargs):
        # The list keeps a reference, so only an explicit close() ends the generator.
        generators.append(os.urandom(1 << 20) for _ in iter(int, 1))
        return generators[-1]

    monkeypatch.setattr(formats, "export", export_random_bytes)
    return api, generators


def test_disconnect_closes_export_generator(infinite_export):
    api, generators = infinite_export
    open_download(api, f"{MODEL_PATH}/export").close()
    wait_until(lambda: generators[0].gi_frame is None)


def test_head_request_closes_export_generator(infinite_export):
    api, generators = infinite_export
    assert api.head(f"{MODEL_PATH}/export").headers["wordgraft-version"] == "1"
    wait_until(lambda: generators[0].gi_frame is None)


def test_slow_download_continues_until_it_stalls(infinite_export):
    api, generators = infinite_export
    with closing(open_download(api, f"{MODEL_PATH}/export")) as connection:
        for _ in range(40):
            assert connection.recv(32 << 10)
            time.sleep(0.05)
        assert generators[0].gi_frame is not None
        wait_until(lambda: generators[0].gi_frame is None)


def test_stalled_backups_leave_budget_for_other_requests(make_api, monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_TIMEOUT_SECONDS", 0.1)
    api = make_api(request_memory_bytes=64 * limits.MIB)
    monkeypatch.setattr(api.node, "stream_backup", lambda: iter(lambda: bytes(1 << 20), None))
    with open_download(api, "/backup"):
        assert read_json(api.get("/backup"), 429)["error"]["code"] == "server_busy"
        read_json(api.put(MODEL_PATH, content=b"{}" + b" " * limits.MIB), 201)
