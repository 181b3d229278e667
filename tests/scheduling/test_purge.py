"""Purges and model deletions erase all stored text, and do not block other models."""

import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    list_texts,
    post_documents,
    read_json,
    wait_until,
)
from tests.scheduling.helpers import (
    delete_documents,
    execute_sql,
    generate_texts,
    get_task,
    get_word_count,
    list_versions,
    run_task,
    wait_until_idle,
)
from tests.servers import run_app
from wordgraft.service.errors import Unavailable
from wordgraft.service.scheduling.committer import VersionCommitter

SECRET = "zanzibar"


@pytest.fixture(autouse=True)
def shorten_report_delay(monkeypatch):
    monkeypatch.setattr("wordgraft.service.scheduling.cleaner._REPORT_DELAY_SECONDS", 0.5)


def test_purge_erases_every_revision_from_disk(tmp_path, database_url, find_traces):
    with run_app(tmp_path, database_url=database_url) as api:
        create_model(api)
        post_documents(api, *generate_texts(0, 300))
        first = {"id": "leak", "text": f"w1 {SECRET} " * 3000, "labels": [SECRET]}
        post_documents(api, "heron w1", first, "stork w2")
        post_documents(api, first)
        post_documents(api, {"id": "leak", "text": f"{SECRET} again"})
        run_task(api, "rollback", version=2)
        wait_until(
            lambda: (SECRET,) in execute_sql(tmp_path, database_url, "SELECT word FROM vocabulary")
        )
        delete_documents(api, id="leak")
        execute_sql(tmp_path, database_url, "ANALYZE")
        assert find_traces(SECRET)

        purge = delete_documents(api, id="leak", purge=True)
        assert purge["documents"] == 2
        assert find_traces(SECRET) == []
        assert list_versions(api) == [purge["version"], 1]
        assert list_texts(api)[300:] == ["heron w1", "stork w2"]
        assert (get_word_count(api, SECRET), get_word_count(api, "heron")) == (None, 1)
        run_task(api, "rollback", version=1)
        run_task(api, "rollback", version=purge["version"])
        post_documents(api, "heron")
        assert (get_word_count(api, SECRET), get_word_count(api, "heron")) == (None, 2)


def test_purge_erases_ids_and_labels_from_tasks_statistics_and_backups(
    api, tmp_path, database_url, find_traces, post_and_fail
):
    create_model(api)
    names = {"id": f"{SECRET}@example.com", "label": f"patient-{SECRET}"}
    document = {"id": names["id"], "text": "elm", "labels": [names["label"]]}
    post_documents(
        api, document, *({"id": f"d{n}", "text": "oak", "labels": [f"l{n}"]} for n in range(50))
    )
    failed_id = post_and_fail(api, document | {"text": SECRET}, {"text": "ash"})
    execute_sql(tmp_path / "data", database_url, "ANALYZE")
    delete_documents(api, id=names["id"], task=1)

    assert delete_documents(api, **names, purge=True)["documents"] == 2
    assert find_traces(SECRET) == []
    assert SECRET.encode() not in api.get("/backup").content
    assert delete_documents(api, id=SECRET, purge=True)["note"] == "No document matches."
    assert find_traces(SECRET) == []
    assert_succeeded(api.post(f"/tasks/{failed_id}/retry?wait=true"))
    assert (get_word_count(api, "ash"), get_word_count(api, SECRET)) == (1, None)


def test_model_deletion_erases_only_that_model(api, find_traces, tmp_path, database_url):
    # The orphaned lease of a process that was killed during a backup must not delay erasure.
    lease = "INSERT INTO holds VALUES ('stale', '2999-01-01 00:00:00')"
    execute_sql(tmp_path / "data", database_url, lease)
    create_model(api)
    post_documents(
        api, *({"id": f"{SECRET}{n}", "text": SECRET, "labels": [SECRET]} for n in range(9000))
    )
    assert_succeeded(api.post("/models/other/documents?wait=true", json={"documents": ["elm"]}))
    assert find_traces(SECRET)
    api.delete(MODEL_PATH).raise_for_status()
    assert SECRET.encode() not in api.get("/backup").content
    wait_until(lambda: not find_traces(SECRET))
    assert read_json(api.get("/models/other/documents"))["results"][0]["text"] == "elm"
    assert read_json(api.get("/tasks"))["total"] == 1


def test_purge_interrupted_after_commit_resumes_on_restart(
    tmp_path, database_url, find_traces, monkeypatch
):
    def raise_unavailable(*arguments, **options):
        raise Unavailable("unreachable")

    with monkeypatch.context() as patch, run_app(tmp_path, database_url=database_url) as api:
        create_model(api)
        post_documents(api, "heron", {"id": "leak", "text": SECRET})
        patch.setattr(VersionCommitter, "delete_unreferenced_weights", raise_unavailable)
        reply = api.delete("/models/news/documents?id=leak&purge=true&wait=true")
        assert (reply.status_code, reply.json()["error"]["code"]) == (202, "unavailable")
    assert find_traces(SECRET)
    with run_app(tmp_path, database_url=database_url) as api:
        wait_until_idle(api)
        assert find_traces(SECRET) == []
        assert list_versions(api) == [2]


@contextmanager
def open_external_reader(kind, data_directory, database_url, request):
    if database_url is None:
        connection = sqlite3.connect(data_directory / "wordgraft.db", autocommit=True)
    else:  # as a superuser, whose transactions the service's role cannot see in full
        url = request.getfixturevalue("postgres").get_admin_url(database_url.rsplit("/", 1)[1])
        connection = psycopg.connect(url, autocommit=True)
    with closing(connection):
        if database_url and kind == "snapshot":
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        else:
            connection.execute("BEGIN")
            connection.execute("SELECT count(*) FROM details").fetchall()
        yield


@pytest.mark.parametrize("kind", ["snapshot", "lock"])
def test_purge_waits_for_an_external_reader_without_blocking_posts(
    tmp_path, database_url, find_traces, request, kind, monkeypatch
):
    monkeypatch.setattr("wordgraft.service.resources.models._ERASURE_TIMEOUT_SECONDS", 0.1)
    with run_app(tmp_path, database_url=database_url) as api:
        create_model(api)
        post_documents(api, "heron", {"id": SECRET, "text": SECRET})
        assert_succeeded(api.post("/models/old/documents?wait=true", json={"documents": [SECRET]}))
    with (
        open_external_reader(kind, tmp_path, database_url, request),
        run_app(tmp_path, database_url=database_url) as api,
    ):
        purge = read_json(
            api.delete(f"{MODEL_PATH}/documents?id={SECRET}&purge=true&wait=true"), 202
        )
        assert (purge["status"], purge["finished"]) == ("running", None)
        assert "open transaction" in purge["error"]["message"]
        assert read_json(api.post(f"/tasks/{purge['id']}/cancel"), 409)
        api.delete("/models/old").raise_for_status()
        post_documents(api, "heron")
        assert_succeeded(api.post("/models/other/documents?wait=true", json={"documents": ["elm"]}))
        assert get_task(api, purge["id"])["status"] == "running"
        assert find_traces(SECRET)
    with run_app(tmp_path, database_url=database_url) as api:
        wait_until(lambda: get_task(api, purge["id"])["status"] == "succeeded")
        assert get_task(api, purge["id"])["error"] is None
        assert find_traces(SECRET) == []
