"""Startup, shutdown, logs, probes and metrics."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.api.helpers import (
    MODEL_PATH,
    TEXT,
    assert_succeeded,
    begin_upload,
    create_model,
    post_documents,
    read_error,
    read_json,
    read_raw_response,
    request_word,
    send_body,
    wait_until,
)
from tests.shared_data import skip_unless
from wordgraft.service.logs import JsonFormatter
from wordgraft.service.node import Node


def read_startup_error(make_server, **config):
    server = make_server(wait=False, **config)
    assert server.process.wait(60) == 1
    assert "Traceback" not in server.read_log() and not server.data.exists()
    return server.read_log()


def test_non_loopback_host_requires_key(make_server):
    assert "Set WORDGRAFT_ADMIN_KEY" in read_startup_error(make_server, host="0.0.0.0")


def test_port_in_use_error_names_port_option(make_server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "--port" in read_startup_error(make_server, port=listener.getsockname()[1])


def test_sigterm_completes_responses_and_preserves_tasks(make_server):
    server = make_server(threads=1)
    api = server.client
    create_model(api, epochs=1000, vector_size=2048, sample=0)  # keeps the task running
    with ThreadPoolExecutor() as pool, begin_upload(api, 1000) as upload_socket:
        future = pool.submit(send_body, api, TEXT * 30_000)
        wait_until(lambda: read_json(api.get("/tasks?status=running"))["total"])
        assert server.stop(timeout=10) == 0
        task = read_json(future.result(), 202)
        assert "shutting_down" in read_raw_response(upload_socket)
    server.start()
    [resumed_task] = read_json(api.get("/tasks"))["results"]
    assert (resumed_task["id"], resumed_task["documents"]) == (task["id"], 90_000)
    assert resumed_task["status"] in ("queued", "running")


def test_logs_are_json_without_text_or_keys(make_server):
    server = make_server(admin_key="secret-admin", log_level="debug")
    api = server.client
    create_model(api)
    post_documents(
        api, {"id": "secret-id", "text": "secretword otters", "labels": ["secret-label"]}
    )
    read_json(request_word(api, "secretword"))
    request_word(api, "secrettypo")
    api.get("/secretpath")
    api.get("/models", headers={"Authorization": "Bearer secret-wrong"})
    send_body(api, '{"secretfield": 1}', "application/x-ndjson")
    api.post("/models/other/import?wait=true", content="2 2\nsecretrow secret 1\n")
    assert server.stop() == 0
    assert "secret" not in server.read_log()
    lines = [json.loads(line) for line in server.read_log().splitlines()]
    requests = {(line.get("route"), line.get("status")) for line in lines}
    assert {("/models/{name}/word", 200), ("/models", 401)} <= requests


def test_uncaught_exception_logs_stack_without_message(make_api, monkeypatch, caplog):
    api = make_api()
    monkeypatch.setattr(api.node.models, "get_model", lambda name: {}["secretword"])
    assert "secret" not in read_error(api.get(MODEL_PATH), 500, "internal")
    [record] = [record for record in caplog.records if record.exc_info]
    line = JsonFormatter().format(record)
    assert "KeyError" in line and "get_model" in line and "secret" not in line


def test_full_disk_during_upload_returns_507(make_api, monkeypatch):
    full_device = Path("/dev/full")
    skip_unless(full_device.exists(), "needs /dev/full")
    api = make_api()
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **options: full_device.open("w+b"))
    read_error(send_body(api, b"ab\n" * 2_000_000), 507, "disk_full")


def test_head_and_100_continue_responses_are_sent(make_api):
    api = make_api()
    assert api.head("/health").status_code == 200
    assert api.head("/health", headers={"Connection": "close"}).status_code == 200
    with begin_upload(api, 6, extra_headers="Expect: 100-continue\r\n") as connection:
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"otters")
        assert read_raw_response(connection).startswith("HTTP/1.1 202")


def test_health_does_not_wait_for_readiness(make_api, monkeypatch):
    api = make_api()
    assert read_json(api.get("/ready")) == {"status": "ready"}
    monkeypatch.setattr(Node, "is_ready", False)
    read_error(api.get("/ready"), 503, "not_ready")
    read_json(api.get("/health"))


def test_metrics_report_requests_and_model_sizes(api):
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    for text in ("otters", "ferns", "secretword"):
        request_word(api, text)
    body = api.get("/metrics").text
    samples = {
        (sample.name.removeprefix("wordgraft_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(body)
        for sample in family.samples
    }
    assert samples["request_seconds_count", "GET", "/models/{name}/word", "200"] == 2
    assert samples["update_seconds_count", "update"] == 1
    assert samples["words", "news"] == 9
    assert samples["queue_tasks", "news"] == samples["rehearsal_owed_tokens", "news"] == 0
    assert samples["tree_cost_ratio", "news"] >= 1
    assert "secret" not in body
