"""Upgrade headers and the header timeout, on raw sockets and with real clients."""

import gzip
import json
import select
import shutil
import subprocess
import time
from http.client import HTTPResponse
from pathlib import Path

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    create_model,
    list_texts,
    open_socket,
    read_json,
    read_raw_response,
)
from tests.shared_data import skip_unless
from wordgraft.service.api import limits

HEALTH_REQUEST = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def build_upgrade_request(body, is_chunked=False, protocol="h2c", connection="Upgrade"):
    framing = f"Content-Length: {len(body)}"
    if is_chunked:
        framing, body = "Transfer-Encoding: chunked", b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    headers = (
        f"POST {MODEL_PATH}/documents?wait=true HTTP/1.1\r\n"
        f"Host: localhost\r\nConnection: {connection}\r\n"
        f"Upgrade: {protocol}\r\nContent-Type: text/plain\r\n{framing}\r\n\r\n"
    )
    return headers.encode() + body


def read_json_response(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return json.load(response)


@pytest.mark.parametrize("packet_size", [1, 7, 1000])
def test_upgrade_request_bodies_are_read_on_reused_connection(make_api, packet_size):
    api = make_api()
    create_model(api)
    requests = [
        build_upgrade_request(b"sized"),
        build_upgrade_request(b"chunked", is_chunked=True, protocol="websocket"),
        build_upgrade_request(gzip.compress(b"gzipped"), protocol="TLS/1.2"),
        build_upgrade_request(b"last", connection="Upgrade, close"),
    ]
    with open_socket(api) as connection:
        for request in requests:
            for offset in range(0, len(request), packet_size):
                connection.sendall(request[offset : offset + packet_size])
                time.sleep(0.001)  # so that the server reads each packet separately
            assert read_json_response(connection)["documents"] == 1
    assert list_texts(api) == ["sized", "chunked", "gzipped", "last"]


def test_pipelined_upgrade_requests_are_processed_in_order(make_api):
    api = make_api()
    create_model(api)
    last_request = build_upgrade_request(b"second", connection="Upgrade, close")
    with open_socket(api) as connection:
        connection.sendall(HEALTH_REQUEST + build_upgrade_request(b"first") + last_request)
        assert read_raw_response(connection).count("HTTP/1.1 200") == 3
    assert list_texts(api) == ["first", "second"]


def test_connect_method_is_rejected(make_api):
    with open_socket(make_api()) as connection:
        connection.sendall(HEALTH_REQUEST.replace(b"GET", b"CONNECT"))
        assert "invalid_request" in read_raw_response(connection)


def test_curl_http2_sends_settings_and_documents(make_api):
    skip_unless(shutil.which("curl"), "needs curl")
    api = make_api()

    def run_curl(path, body, *options):
        command = ["curl", "-sS", "--fail", "--http2", "--noproxy", "*", "--data-binary", "@-"]
        command += ["-H", "Content-Type: text/plain", *options, str(api.base_url.join(path))]
        return json.loads(subprocess.check_output(command, input=body))

    settings = run_curl(MODEL_PATH, b'{"architecture": "cbow"}', "-X", "PUT")["settings"]
    assert settings["architecture"] == "cbow"
    path = f"{MODEL_PATH}/documents?wait=true"
    run_curl(path, b"sized")
    run_curl(path, b"chunked", "-H", "Transfer-Encoding: chunked")
    run_curl(path, gzip.compress(b"gzipped"), "-H", "Content-Encoding: gzip")
    run_curl(path, b"continued", "-H", "Expect: 100-continue")
    assert list_texts(api) == ["sized", "chunked", "gzipped", "continued"]


@pytest.mark.slow
def test_jdk_default_client_sends_settings_and_documents(make_api):
    skip_unless(shutil.which("javac"), "needs a JDK")
    api = make_api()
    command = [
        "java",
        Path(__file__).with_name("PostDocuments.java"),
        str(api.base_url.join(MODEL_PATH)),
    ]
    assert subprocess.check_output(command, text=True).split() == ["201", "200", "200", "200"]
    assert read_json(api.get(MODEL_PATH))["settings"]["architecture"] == "cbow"
    assert list_texts(api) == ["sized", "chunked", "continued"]


@pytest.fixture
def short_timeout_api(make_api, monkeypatch):
    monkeypatch.setattr(limits, "HEADER_TIMEOUT_SECONDS", 0.3)
    return make_api()


def test_idle_connection_is_closed_without_response(short_timeout_api):
    with open_socket(short_timeout_api) as connection:
        assert read_raw_response(connection) == ""


@pytest.mark.parametrize("is_reused", [False, True])
def test_partial_request_line_gets_408(short_timeout_api, is_reused):
    with open_socket(short_timeout_api) as connection:
        if is_reused:
            connection.sendall(HEALTH_REQUEST)
            read_json_response(connection)
        connection.sendall(b"GET /hea")
        assert read_json_response(connection)["error"]["code"] == "header_timeout"
        assert connection.recv(1) == b""


@pytest.mark.parametrize(("prefix", "repeated_bytes"), [(b"GET /", b"a"), (b"", b"\r\n")])
def test_slowly_sent_bytes_do_not_extend_header_timeout(short_timeout_api, prefix, repeated_bytes):
    with open_socket(short_timeout_api) as connection:
        connection.sendall(HEALTH_REQUEST)
        read_json_response(connection)
        connection.sendall(prefix)
        for _ in range(500):
            if select.select([connection], [], [], 0.02)[0]:
                return
            connection.sendall(repeated_bytes)
        pytest.fail("The connection is still open.")


def test_header_timeout_excludes_bodies_and_keep_alive(short_timeout_api):
    request = build_upgrade_request(b"otters")
    with open_socket(short_timeout_api) as connection:
        connection.sendall(request[:-3])
        time.sleep(0.5)
        connection.sendall(request[-3:])
        assert read_json_response(connection)["documents"] == 1
        time.sleep(0.5)
        connection.sendall(HEALTH_REQUEST)
        assert read_json_response(connection) == {"status": "available"}
