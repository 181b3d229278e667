"""Bounded waits, and the client's waits through nginx and through transient errors."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.api.helpers import (
    MODEL_PATH,
    TEXT,
    assert_succeeded,
    create_model,
    list_operations,
    read_error,
    read_json,
    send_body,
    wait_until,
)
from tests.nginx import run_nginx
from wordgraft.core.model import Model
from wordgraft.service.client import Client, Refused, Unreachable, waiting


@pytest.fixture
def blocked_api(make_api, monkeypatch):
    """Yield a client of a service whose tasks do not finish until `.unblock()` is called."""
    api = make_api()
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    unblocked, learn = threading.Event(), Model.run_update

    def learn_when_unblocked(*args, **kwargs):
        unblocked.wait()
        return learn(*args, **kwargs)

    monkeypatch.setattr(Model, "run_update", learn_when_unblocked)
    api.unblock = unblocked.set
    api.task_id = read_json(send_body(api, "otters dive", wait=False), 202)["id"]
    yield api
    unblocked.set()


def test_every_route_with_wait_has_timeout(make_api):
    for _, path, operation in list_operations(make_api()):
        names = {parameter["name"] for parameter in operation.get("parameters", [])}
        assert ("wait" in names) == ("timeout" in names), path


def test_timeout_returns_unfinished_task_and_wait_resumes(blocked_api):
    api, params = blocked_api, {"wait": True, "timeout": 0.05}
    for response in (
        api.post(f"{MODEL_PATH}/documents", params=params, json={"documents": ["otters"]}),
        api.delete(f"{MODEL_PATH}/documents", params=params | {"label": "spam"}),
        api.post(f"{MODEL_PATH}/rehearse", params=params),
        api.post(f"{MODEL_PATH}/retrain", params=params),
        api.post(f"{MODEL_PATH}/rollback", params=params, json={"version": 1}),
    ):
        assert read_json(response, 202)["finished"] is None
    assert read_json(api.get(f"/tasks/{api.task_id}", params=params))["finished"] is None
    api.unblock()
    assert_succeeded(api.get(f"/tasks/{api.task_id}?wait=true&timeout=60"))


def test_timeout_implies_wait(make_api):
    assert_succeeded(
        make_api().post(f"{MODEL_PATH}/documents?timeout=60", json={"documents": ["otters"]})
    )


@pytest.mark.parametrize("timeout", ["-1", "nan", "inf"])
def test_invalid_timeout_is_rejected(make_api, timeout):
    assert "timeout" in read_error(
        make_api().get(f"/tasks/1?timeout={timeout}"), 400, "invalid_input"
    )


def record_statuses(client):
    statuses = []
    hooks = client._connection._http.event_hooks["response"]
    hooks.append(lambda response: statuses.append(response.status_code))
    return statuses


def test_client_wait_resumes_after_proxy_read_timeout(blocked_api):
    with (
        run_nginx(blocked_api.base_url, read_timeout=0.6, directives=()) as url,
        Client(url) as client,
        ThreadPoolExecutor() as pool,
    ):
        statuses = record_statuses(client)
        future = pool.submit(client.wait, blocked_api.task_id)
        try:
            wait_until(lambda: future.done() or (504 in statuses and statuses[-2:] == [200, 200]))
        finally:
            blocked_api.unblock()
        assert future.result().status == "succeeded" and 504 in statuses


def test_client_timeout_limits_the_wait(blocked_api):
    with Client(str(blocked_api.base_url), timeout=1) as client:
        pytest.raises(Unreachable, client.wait, blocked_api.task_id).match("timeout=1 ")


def inject_poll_failures(client, failures):
    """Replace the next task polls with `failures`, each an HTTP status or an exception."""
    transport = client._connection._http._transport

    def handle_request(request):
        if not (failures and request.url.path.startswith("/tasks/")):
            return transport.handle_request(request)
        if isinstance(failure := failures.pop(0), Exception):
            raise failure
        return httpx.Response(failure)

    client._connection._http._transport = httpx.MockTransport(handle_request)


@pytest.mark.parametrize("progress", [None, print])
def test_client_retries_transient_poll_errors(make_api, monkeypatch, progress):
    monkeypatch.setattr(waiting, "_MAX_BACKOFF_SECONDS", 0)
    api = make_api()
    with Client(str(api.base_url)) as client:
        failures = [502, 503, 504, httpx.ReadError("reset"), httpx.ConnectError("refused")]
        inject_poll_failures(client, failures)
        task = client.wait(client.model("news").add("otters", wait=False), progress)
    assert task.status == "succeeded" and not failures
    assert read_json(api.get("/tasks"))["total"] == 1


def test_wait_by_id_retries_proxy_errors_but_not_an_unreachable_url(make_api):
    with Client(str(make_api().base_url)) as client:
        task = client.model("news").add("otters")
        inject_poll_failures(client, [httpx.ConnectError("refused"), 502])
        pytest.raises(Unreachable, client.wait, task.id)
        assert client.wait(task.id) == task


@pytest.mark.parametrize("failures", [[502] * 100, [403]])
def test_client_raises_persistent_and_permanent_errors(make_api, monkeypatch, failures):
    monkeypatch.setattr(waiting, "_RETRY_SECONDS", 0.1)
    with Client(str(make_api().base_url)) as client:
        inject_poll_failures(client, list(failures))
        with pytest.raises(Refused) as error_info:
            client.model("news").add("otters")
    assert error_info.value.status == failures[0]
