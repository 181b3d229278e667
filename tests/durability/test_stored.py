"""Data from earlier releases opens, returns the same results, and accepts updates."""

import json
import shutil

import pytest

from tests.api.helpers import (
    assert_succeeded,
    list_documents,
    list_texts,
    post_documents,
    read_error,
    read_json,
    wait_until,
)
from tests.durability.generate_stored import STORED, read_stable_results
from tests.scheduling.helpers import delete_documents, execute_sql, get_word_count, run_task
from tests.servers import run_app
from wordgraft.service.config import Config
from wordgraft.service.storage.restore import restore_backup


@pytest.mark.parametrize("form", ["data", "backup"])
@pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_released_data_opens_and_accepts_updates(tmp_path, release, form):
    if form == "data":
        shutil.unpack_archive(release / "data.zip", tmp_path)
    else:
        restore_backup(Config(tmp_path), release / "backup.zip")
    with run_app(tmp_path, rehearsal_delay=1000) as api:
        expected = json.loads((release / "answers.json").read_text())
        assert read_stable_results(api) == expected
        # A consecutive version number shows that the stored weights were not rebuilt.
        assert post_documents(api, "heron egret")["version"] == expected["versions"][0][0] + 1
        run_task(api, "rehearse")
        assert [get_word_count(api, word) for word in ("heron", "egret", "stork")] == [2, 1, None]
        assert_succeeded(api.post("/models/imported/retrain?wait=true"))


@pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_document_history_survives_the_migrations(tmp_path, database_url, release):
    restore_backup(Config(tmp_path, database_url=database_url), release / "history.zip")
    expected = json.loads((release / "history.json").read_text())
    with run_app(tmp_path, database_url=database_url) as api:
        head = max(expected, key=int)
        assert list_documents(api) == expected[head]
        for version in [*reversed(expected), head]:
            run_task(api, "rollback", version=int(version))
            assert list_documents(api) == expected[version], version
        assert list_texts(api, label="elm") == ["fern"]
        assert list_texts(api, before="2020-06-01") == ["spam"]
        assert delete_documents(api, task=list_documents(api, id="a")[0]["task"])["restored"] == 1
        assert list_texts(api) == ["moss", "ash", "fir"]

        assert b"zanzibar" not in api.get("/backup").content
        wait_until(
            lambda: not execute_sql(tmp_path, database_url, "SELECT id FROM models WHERE deleted")
        )
        (failed,) = read_json(api.get("/tasks?status=failed"))["results"]
        if release.name == "0.1":  # which discarded the input of a failed task
            read_error(api.post(f"/tasks/{failed['id']}/retry"), 409, "invalid_task_status")
