"""Stored files that are corrupt, missing, or from a later release."""

import shutil

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    post_documents,
    read_error,
    read_json,
    request_word,
    wait_until,
)
from tests.scheduling.helpers import (
    export_vectors,
    generate_texts,
    get_model,
    get_word_count,
    list_weight_files,
)
from tests.servers import run_app
from wordgraft.core.state import delta


def flip_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:100])


def populate_data(data, database_url=None, posts=2):
    with run_app(data, database_url=database_url) as api:
        create_model(api)
        post_documents(api, *generate_texts(0, 300))
        for _ in range(posts):
            post_documents(api, "heron w1")
        # Twenty deltas are enough for a new checkpoint to be written.
        wait_until(lambda: posts < 20 or len(list(data.rglob("*.checkpoint"))) == 2)
        return export_vectors(api)


@pytest.mark.parametrize(
    ("damage_file", "file_index"),
    [(flip_bit, -1), (truncate_file, 0), (lambda path: path.unlink(), 1)],
)
def test_corrupt_weights_are_rebuilt_from_documents(
    tmp_path, database_url, damage_file, file_index
):
    populate_data(tmp_path, database_url)
    damage_file(list_weight_files(tmp_path)[file_index])
    with run_app(tmp_path, database_url=database_url) as api:
        wait_until(lambda: get_model(api)["version"] == 4)
        rebuilt = read_json(api.get(f"{MODEL_PATH}/versions/4"))
        assert rebuilt["kind"] == "retrain" and "damaged" in rebuilt["note"]
        assert get_word_count(api, "heron") == 2
        assert (
            "version 3 are damaged" in request_word(api, "w1", version=3).json()["error"]["message"]
        )
        post_documents(api, "heron")
        assert get_word_count(api, "heron") == 3


def test_corrupt_checkpoint_is_rebuilt_from_an_earlier_chain(tmp_path):
    before = populate_data(tmp_path, posts=20)
    damaged_path = max(tmp_path.rglob("*.checkpoint"))
    flip_bit(damaged_path)
    with run_app(tmp_path) as api:
        assert export_vectors(api) == before
        wait_until(lambda: not damaged_path.exists())
        assert get_model(api)["version"] == 21
    for path in list_weight_files(tmp_path):
        if not (path.suffix == ".checkpoint" and path.name.startswith(f"{21:010}")):
            path.unlink()
    with run_app(tmp_path) as api:
        assert export_vectors(api) == before


def test_deleting_the_cache_does_not_change_results(tmp_path):
    populate_data(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "b" / "cache")
    results = []
    for data in ("a", "b"):
        with run_app(tmp_path / data) as api:
            post_documents(api, "heron w2")
            results.append((get_model(api), get_word_count(api, "heron")))
    assert results[0] == results[1] and results[0][1] == 3


def test_corrupt_import_file_fails_retrain(tmp_path):
    with run_app(tmp_path) as api:
        assert_succeeded(
            api.post(f"{MODEL_PATH}/import?wait=true", content="2 2\nelm 1.5 0\noak 0 1\n")
        )
        (path,) = tmp_path.glob("weights/*/imports/*")
        path.write_text(path.read_text().replace("1.5", "7.5"))
        assert read_json(api.post(f"{MODEL_PATH}/retrain?wait=true"))["error"]["code"] == "damaged"
        assert read_json(request_word(api, "elm"))["vector"] == [1.5, 0]


def test_newer_weights_format_is_rejected_and_not_modified(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(delta, "FORMAT_VERSION", 99)
        before = populate_data(tmp_path)
    with run_app(tmp_path) as api:
        reply = request_word(api, "heron")
        assert "format 99" in read_error(reply, reply.status_code, "newer_format")
        held = read_json(
            api.post(f"{MODEL_PATH}/documents?wait=true", json={"documents": ["heron"]}), 202
        )
        assert held["error"]["code"] == "newer_format"
    monkeypatch.setattr(delta, "FORMAT_VERSION", 99)
    with run_app(tmp_path) as api:
        wait_until(lambda: get_word_count(api, "heron") == 3)
        assert export_vectors(api, version=3) == before
