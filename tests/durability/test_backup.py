import zipfile

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    list_documents,
    post_documents,
    read_json,
    wait_until,
)
from tests.scheduling.helpers import (
    delete_documents,
    export_vectors,
    generate_texts,
    get_model,
    get_word_count,
    list_versions,
    list_weight_files,
    run_task,
)
from tests.servers import run_app
from wordgraft.core.errors import CorruptData, UnsupportedFormat
from wordgraft.service.config import Config, ConfigError
from wordgraft.service.storage.restore import restore_backup


def read_full_state(api):
    versions = {version: export_vectors(api, version=version) for version in list_versions(api)}
    return (
        read_json(api.get("/models")),
        read_json(api.get("/tasks")),
        list_documents(api),
        versions,
    )


@pytest.mark.parametrize("target", ["sqlite", "postgresql"])
def test_backup_is_a_consistent_snapshot_during_writes(
    make_api, tmp_path, database_url, postgres, target, monkeypatch
):
    monkeypatch.setattr("wordgraft.service.storage.retention.MAX_USED_VERSIONS", 0)
    api = make_api(database_url=database_url, keep_versions=3, history_bytes=0)
    assert_succeeded(api.post("/models/base/import?wait=true", content="2 2\nelm 1 0\noak 0 1\n"))
    create_model(api)
    post_documents(
        api,
        *generate_texts(0),
        {"id": "a", "text": "heron", "labels": ["bird"], "date": "2020-02-03"},
    )
    post_documents(api, {"id": "b", "tokens": ["stork", "w1"]})
    delete_documents(api, id="b")
    expected, files = read_full_state(api), list_weight_files(tmp_path / "data")

    chunks, path = api.node.stream_backup(), tmp_path / "backup.zip"
    first = next(chunks)
    for _ in range(3):
        post_documents(api, "heron")
        head = run_task(api, "retrain")["version"]
    wait_until(lambda: list_versions(api) == [head, head - 1, head - 2])
    path.write_bytes(b"".join([first, *chunks]))
    post_documents(api, "heron")
    wait_until(lambda: not files[-1].exists())

    url = postgres.create_database() if target == "postgresql" else None
    assert restore_backup(Config(tmp_path / "copy", database_url=url), path) == ["base", "news"]
    with run_app(tmp_path / "copy", database_url=url) as copy:
        assert read_full_state(copy) == expected
        post_documents(copy, "heron", {"id": "a", "text": "stork"})
        assert (
            get_word_count(copy, "heron"),
            get_word_count(copy, "stork"),
            get_model(copy)["documents"],
        ) == (1, 1, 32)
        assert_succeeded(copy.post("/models/base/retrain?wait=true"))
        read_json(copy.put("/models/third", json={}), 201)


def test_invalid_restore_raises_and_changes_nothing(tmp_path):
    with run_app(tmp_path / "data") as api:
        create_model(api)
        post_documents(api, *generate_texts(0))
        complete = api.get("/backup").content
    path, target = tmp_path / "backup.zip", Config(tmp_path / "copy")
    offset = complete.index(b"WORDGRFT") + 1000
    for corrupt in (b"", complete[:-30], complete[:offset] + bytes(50) + complete[offset + 50 :]):
        path.write_bytes(corrupt)
        with pytest.raises(CorruptData, match="not a complete Wordgraft backup"):
            restore_backup(target, path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("wordgraft-backup.json", '{"schema": "0999"}')
    with pytest.raises(UnsupportedFormat, match="0999"):
        restore_backup(target, path)

    path.write_bytes(complete)
    assert restore_backup(target, path) == ["news"]
    with pytest.raises(ConfigError, match="not empty"):
        restore_backup(target, path)
    with run_app(target.data) as copy:
        assert read_json(copy.get(MODEL_PATH))["documents"] == 30
