"""Input over a limit is rejected by a server with limited memory and CPU time."""

import gzip
import resource
import socket

import psutil
import pytest

from benchmarks.server_process import ServerProcess
from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    begin_upload,
    create_model,
    read_error,
    read_json,
    read_raw_response,
    send_body,
)
from tests.shared_data import skip_unless
from wordgraft.service.api import limits
from wordgraft.service.api.limits import MIB

JSON_HEADERS = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def limited_api(tmp_path_factory):
    """Yield a client of a server that may use 400 MiB and 60 CPU seconds beyond its startup."""
    skip_unless(hasattr(resource, "prlimit"), "needs Linux, to limit a running process")
    with ServerProcess(tmp_path_factory.mktemp("limited_api") / "data", threads=1) as server:
        create_model(server.client, epochs=1)
        assert_succeeded(send_body(server.client, "otters swim home"))
        process = psutil.Process(server.process.pid)
        memory_limit = process.memory_info().data + 400 * MIB
        cpu_limit = int(sum(process.cpu_times()[:2])) + 60
        process.rlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
        process.rlimit(resource.RLIMIT_CPU, (cpu_limit, cpu_limit))
        yield server.client
        assert read_json(server.client.get(MODEL_PATH))["documents"] == 1
        assert '"level": "error"' not in server.read_log()


def test_oversized_content_length_is_rejected_before_body_is_read(limited_api):
    for path in (f"{MODEL_PATH}/documents", f"{MODEL_PATH}/import", f"{MODEL_PATH}/search"):
        with begin_upload(limited_api, 10**12, path) as connection:
            response = read_raw_response(connection)
        assert response.startswith("HTTP/1.1 413") and "too_large" in response


def test_gzip_bomb_is_rejected(limited_api):
    bomb = gzip.compress(b"ha ha ha\n" * MIB) * 500  # 4.4 GiB
    for content_type in ("text/plain", "application/json"):
        read_error(send_body(limited_api, bomb, content_type), 413, "too_large")
    for route in ("import", "retrain"):
        read_error(limited_api.post(f"{MODEL_PATH}/{route}", content=bomb), 413, "too_large")


def test_lines_and_json_bodies_have_lower_size_limits(limited_api):
    def generate_oversized_line():
        return (b"a" * MIB for _ in range(130))

    assert "A line" in read_error(
        send_body(limited_api, generate_oversized_line()), 413, "too_large"
    )
    assert "NDJSON" in read_error(
        send_body(limited_api, generate_oversized_line(), "application/json"), 413, "too_large"
    )
    read_error(limited_api.put(MODEL_PATH, content=generate_oversized_line()), 413, "too_large")


@pytest.mark.parametrize(
    "make_body",
    [
        lambda: b"[" * 100_000,
        lambda: b'{"a":' * 100_000,
        lambda: b"{%s}" % b",".join(b'"%d":0' % index for index in range(500_000)),
        lambda: b'{"queries":[%s]}' % b",".join([b"0"] * 5_000_000),
        lambda: b'{"queries":[%s]}' % b",".join([b"{}"] * 5_000_000),
        lambda: b'{"queries":[%s]}' % b",".join([b'{"positive":[%s[]]}' % (b"null," * 900)] * 3000),
        lambda: b"[" * 300_000 + b'"' + b'\\"' * 5_000_000,
        lambda: b'{"seed":%s}' % (b"9" * 1_000_000),
        lambda: b'{"%s":1}' % (b"k" * 10_000_000),
    ],
    ids=[
        "arrays",
        "objects",
        "fields",
        "items",
        "empty_objects",
        "errors",
        "quotes",
        "digits",
        "name",
    ],
)
def test_pathological_json_returns_bounded_error_message(limited_api, make_body):
    body = make_body()
    for method, route in (
        ("PUT", MODEL_PATH),
        ("POST", f"{MODEL_PATH}/search"),
        ("POST", f"{MODEL_PATH}/documents"),
    ):
        response = limited_api.request(method, route, content=body, headers=JSON_HEADERS)
        assert len(read_error(response, 400, "invalid_input")) < 2000


def test_out_of_range_parameters_are_rejected(limited_api):
    for path in (
        "neighbors?word=otters&k=1000000000",
        "documents?limit=1001",
        "versions?offset=-1",
    ):
        read_error(limited_api.get(f"{MODEL_PATH}/{path}"), 400, "invalid_input")
    read_error(limited_api.put("/models/wide", json={"vector_size": 10**9}), 400, "invalid_input")


@pytest.mark.parametrize("prefix", [b"GET /?word=", b"GET / HTTP/1.1\r\nHost: localhost\r\nA: "])
def test_oversized_headers_close_connection(limited_api, prefix):
    with (
        socket.create_connection(
            ("127.0.0.1", limited_api.base_url.port), timeout=30
        ) as connection,
        pytest.raises(ConnectionError),
    ):
        connection.sendall(prefix)
        for _ in range(100):
            connection.sendall(b"a" * MIB)


def test_unencoded_url_returns_invalid_request(limited_api):
    with socket.create_connection(
        ("127.0.0.1", limited_api.base_url.port), timeout=30
    ) as connection:
        connection.sendall(f"GET {MODEL_PATH}/word?word=new york HTTP/1.1\r\n\r\n".encode())
        assert '"code":"invalid_request"' in read_raw_response(connection)


def test_body_limit_applies_before_and_after_decompression(make_api):
    api = make_api(max_body_bytes=1000)
    read_error(send_body(api, iter([b"ab\n" * 200] * 2)), 413, "too_large")
    read_error(send_body(api, gzip.compress(b"ab\n" * 400)), 413, "too_large")
    read_json(send_body(api, gzip.compress(b"ab\n" * 333), wait=False), 202)


def test_stalled_upload_times_out(make_api, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_TIMEOUT_SECONDS", 0.05)
    api = make_api()
    with begin_upload(api, 1000) as connection:
        connection.sendall(b"otters swim\n")
        assert "upload_stalled" in read_raw_response(connection)
    assert read_json(api.get("/tasks"))["total"] == 0


def test_max_models_is_enforced(make_api):
    api = make_api(max_models=1)
    read_json(api.put("/models/first"), 201)
    read_error(api.put(MODEL_PATH), 409, "too_many_models")
    read_error(send_body(api, "otters"), 409, "too_many_models")


def test_full_queue_returns_429_with_retry_after(make_api):
    api = make_api(max_queue=2)
    create_model(api, epochs=1000, vector_size=2048, sample=0)  # keeps the first task running
    read_json(send_body(api, "otters swim home past ferns\n" * 100_000, wait=False), 202)
    read_json(send_body(api, "second", wait=False), 202)
    for response in (send_body(api, "third", wait=False), api.post(f"{MODEL_PATH}/rehearse")):
        read_error(response, 429, "queue_full")
        assert int(response.headers["retry-after"]) >= 1
    assert read_json(api.get("/tasks"))["total"] == 2
