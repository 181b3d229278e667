"""The Python client against a running service."""

import io
import re
import subprocess
import sys
import threading
from datetime import date
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from benchmarks.server_process import find_free_port
from tests.servers import run_app
from tests.topics import ANIMALS, TREES, generate_topic_lines
from wordgraft.core.documents import Events
from wordgraft.service.client import (
    Client,
    NotFound,
    Refused,
    SearchQuery,
    TaskFailed,
    Unreachable,
)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with run_app(tmp_path_factory.mktemp("client"), admin_key="admin") as service:
        yield service


@pytest.fixture
def client(service):
    with Client(str(service.base_url), "admin") as client:
        yield client


@pytest.fixture
def model(client):
    model = client.model("topics")
    model.create(min_count=1, vector_size=16, sample=0, rehearsal=False)
    model.add(iter(generate_topic_lines()))
    yield model
    model.drop()


def list_words(response):
    return [result.word for result in response.results]


def test_import_loads_no_numpy_or_server_modules():
    script = "import sys, wordgraft.service.client; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "httpx" in module_names
    assert not {"numba", "numpy", "fastapi", "sqlalchemy"} & set(module_names)
    prefix = "wordgraft.service."
    packages = {name.split(".")[2] for name in module_names if name.startswith(prefix)}
    assert packages <= {"client", "schemas", "errors"}


def test_client_methods_cover_every_route(service, client, model):
    requests = []
    client._connection._http.event_hooks["request"].append(requests.append)
    assert client.is_healthy() and client.is_ready()
    assert "wordgraft_" in client.metrics()
    assert client.backup(io.BytesIO()) > 0
    assert model.info() in client.models()

    assert set(list_words(model.neighbors("otter", 5))) < set(ANIMALS)
    assert list_words(model.analogy("otter", "elm", "heron", allow=["oak", "saw"])) == [
        "oak",
        "saw",
    ]
    assert model.similarity("elm", "oak").score > model.similarity("elm", "saw").score
    assert model.vocabulary("ma").total == 2
    assert model.odd_one_out(["elm", "saw", "oak"]).word == "saw"
    assert list_words(model.predict("elm _ oak")) == list_words(model.predict(["elm", "_", "oak"]))
    assert model.sentence_vectors(["elm"]).vectors == [model.embeddings("elm").data[0].embedding]
    assert model.text_similarity("elm oak", ["oak", "elm"]).score == pytest.approx(1)
    assert model.nearest_documents("elm oak").results[0].document.text.split()[0] in TREES
    assert model.map("elm", 3).results[0].word == model.word("Elm").word == "elm"
    assert model.tree().root.words == 18
    with pytest.raises(Refused, match="time-aware"):
        model.attention("elm")

    task = model.add({"text": "otter mink", "labels": ["late"]})
    assert client.task(task.id) == client.tasks("topics").results[0] == task
    for control_task in client.cancel, client.retry:
        assert pytest.raises(Refused, control_task, task).value.code == "invalid_task_status"
    assert model.version(2) == model.versions().results[0]
    assert "mink" in model.drift("otter", since=1, k=18).entered
    assert model.keep(1).keep
    assert model.documents(label="late").total == 1
    assert model.delete_documents(label="late").documents == 1
    assert model.rollback(2).version == 4
    assert model.retrain(vector_size=8).version == 5
    assert model.rehearse().status == "succeeded"

    file, copy = io.BytesIO(), client.model("copy")
    model.at(1).export(file, "word2vec-binary")
    file.seek(0)
    copy.create()
    copy.import_vectors(file)
    assert copy.word("elm").vector == model.at(1).word("elm").vector
    copy.drop()

    request_lines = [f"{request.method} {request.url.path}" for request in requests]
    routes = {
        f"{method.upper()} {path}"
        for path, methods in service.get("/openapi.json").json()["paths"].items()
        for method in methods
    }
    unused_routes = {
        route
        for route in routes
        if not any(re.fullmatch(re.sub("{.*?}", "[^/]+", route), line) for line in request_lines)
    }
    # The client uses the POST equivalents, which accept long lists and texts.
    assert unused_routes == {
        f"GET /models/{{name}}/{route}" for route in ("neighbors", "analogy", "predict")
    }


def test_add_accepts_every_document_type(client):
    model = client.model("forms")
    dated_document = {"id": 7, "text": "two\nlines", "date": date(2020, 1, 1)}
    model.add(
        ["text", b"bytes", ("a b", "c"), np.array(["d"]), Events(["e"], np.ones(1)), dated_document]
    )
    stored = [(item.text or item.tokens, item.times) for item in model.documents().results]
    contents_without_times = ["text", "bytes", ["a b", "c"], ["d"]]
    assert stored == [
        *((item, None) for item in contents_without_times),
        (["e"], [1]),
        ("two\nlines", None),
    ]
    assert [item.id for item in model.documents(before=date(2021, 1, 1)).results] == ["7"]


def test_search_accepts_array_and_weighted_terms(model):
    vector = np.float32(model.word("elm").vector)
    assert list_words(model.most_similar([vector], k=1)) == ["elm"]
    weighted = [{"word": "elm", "weight": 0.1}, "otter"]
    first, second = model.search([{"positive": weighted}, SearchQuery(positive=["elm"])]).results
    assert first[0].word in ANIMALS and second[0].word in TREES


def test_add_stores_nothing_if_iterator_raises(client):
    def generate_documents():
        yield from ["word " * 1000] * 500
        raise KeyError("iterator failed")

    with pytest.raises(KeyError, match="iterator failed"):
        client.model("broken").add(generate_documents())
    assert client.tasks("broken").total == 0


def test_deletion_rejects_empty_id_list(model):
    with pytest.raises(ValueError, match="empty"):
        model.delete_documents(id=[], before="2999-01-01")
    assert model.documents().total == 600


def test_exceptions_expose_status_and_code(service, client, model):
    with pytest.raises(NotFound, match="otter") as not_found_info:
        model.neighbors("ottter")
    assert (not_found_info.value.status, not_found_info.value.code) == (404, "unknown_word")
    with pytest.raises(TaskFailed) as failure_info:
        client.model("short").import_vectors(io.BytesIO(b"3 2\nelm 1 0\n"))
    assert failure_info.value.task.status == "failed"
    with (
        Client(str(service.base_url), "wrong") as invalid_client,
        pytest.raises(Refused) as rejection_info,
    ):
        invalid_client.model().add(["word " * 1000] * 4000)  # rejected before the body is sent
    assert rejection_info.value.code == "invalid_key"


def test_unreachable_or_unrelated_server_raises_client_error(tmp_path, monkeypatch):
    with Client(f"127.0.0.1:{find_free_port()}") as client:
        assert not client.is_healthy()
        pytest.raises(Unreachable, client.models)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").write_text("<html>")
    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as file_server:
        threading.Thread(target=file_server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"127.0.0.1:{file_server.server_port}") as client:
            for send_request in client.models, client.tasks:
                pytest.raises(Refused, send_request).match("not a Wordgraft response")
        file_server.shutdown()
