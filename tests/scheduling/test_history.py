"""Pinned versions, rollback, retention and retraining."""

import random
import threading
from collections import Counter

import numpy as np

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    list_documents,
    list_texts,
    post_documents,
    read_error,
    read_json,
    request_word,
    wait_until,
)
from tests.scheduling.helpers import (
    delete_documents,
    execute_sql,
    export_vectors,
    generate_texts,
    get_model,
    get_vectors,
    get_word_count,
    list_versions,
    list_weight_files,
    run_task,
)
from tests.servers import run_app
from wordgraft.core import Model
from wordgraft.core.state.delta import merge_deltas
from wordgraft.service.scheduling import maintenance
from wordgraft.service.storage.weights import ChainReader


def load_checkpoint(api, version):
    return ChainReader.open(api.node._store, model_id=1).load_version(version, merge_deltas)


def test_retained_versions_are_unchanged_after_restart(tmp_path, database_url):
    with run_app(tmp_path, database_url=database_url) as api:
        create_model(api)
        seen = {
            post_documents(api, *generate_texts(n, 300 if n % 4 == 0 else 1))[
                "version"
            ]: export_vectors(api)
            for n in range(9)
        }
        assert len(set(seen.values())) == 9
        assert {version: export_vectors(api, version=version) for version in seen} == seen
    with run_app(tmp_path, database_url=database_url) as api:
        assert export_vectors(api) == seen[9]
        assert {version: export_vectors(api, version=version) for version in seen} == seen


def test_rollback_is_exact_and_excludes_withdrawn_text_from_rehearsal(make_api, database_url):
    api = make_api(database_url=database_url, rehearsal_delay=1000)
    create_model(api, rehearsal=True, epochs=3, sample=0.0)
    post_documents(api, *generate_texts(1), "heron stork")
    target_version = post_documents(api, *generate_texts(2, 2))["version"]
    before = export_vectors(api), get_model(api)
    post_documents(api, *["heron poison"] * 20)

    restored = run_task(api, "rollback", version=target_version)["version"]
    assert (export_vectors(api), get_model(api) | {"version": target_version}) == before
    original, current = load_checkpoint(api, target_version), load_checkpoint(api, restored)
    assert original.metadata == current.metadata and original.arrays.keys() == current.arrays.keys()
    assert all(
        np.array_equal(original.arrays[n].values, current.arrays[n].values) for n in original.arrays
    )

    # A control model without the withdrawn text, and is also reloaded by a rollback.
    run_task(api, "rehearse")
    rehearsed = export_vectors(api)
    api.delete(MODEL_PATH).raise_for_status()
    create_model(api, rehearsal=True, epochs=3, sample=0.0)
    post_documents(api, *generate_texts(1), "heron stork")
    run_task(api, "rollback", version=post_documents(api, *generate_texts(2, 2))["version"])
    run_task(api, "rehearse")
    assert export_vectors(api) == rehearsed != before[0]


def test_random_posts_deletions_and_rollbacks_match_the_oracle(api):
    rng = random.Random(5)
    create_model(api)
    documents, history = {}, {}
    for step in range(70):
        name, choice = f"d{rng.randrange(6)}", rng.random()
        if choice < 0.55 or not history:
            text = " ".join(rng.choices(["elm", "oak", "ash", "fir", "yew"], k=2))
            task = post_documents(api, {"id": name, "text": text}, {"id": "same", "text": "moss"})
            documents = documents | {name: text, "same": "moss"}
        elif choice < 0.7:
            task = delete_documents(api, id=name)
            documents = {key: text for key, text in documents.items() if key != name}
        elif choice < 0.95:
            target = rng.choice(list_versions(api)[:30])
            task, documents = run_task(api, "rollback", version=target), history[target]
        else:
            task = run_task(api, "retrain")
        history[task["version"]] = documents

        assert {row["id"]: row["text"] for row in list_documents(api)} == documents, step
        assert get_model(api)["documents"] == len(documents), step
        vectors = get_vectors(api)
        counts = {served: vectors.entry(served)[1] for served in vectors}
        assert counts == Counter(" ".join(documents.values()).split()), step


def test_retention_bounds_file_count_and_preserves_kept_versions(
    make_api, database_url, tmp_path, monkeypatch
):
    monkeypatch.setattr("wordgraft.service.storage.weights._MIN_CHECKPOINT_BYTES", 1 << 20)
    monkeypatch.setattr(maintenance, "_MAX_COMMITS_BETWEEN_RUNS", 8)
    api = make_api(database_url=database_url, keep_versions=3, history_bytes=0)
    create_model(api)
    post_documents(api, *generate_texts(0, 300))
    kept = post_documents(api, "w1 w2")["version"]
    read_json(api.patch(f"{MODEL_PATH}/versions/{kept}", json={"keep": True}))
    as_kept, max_file_count = export_vectors(api), 0
    for _ in range(100):
        head = post_documents(api, "w1 w2")["version"]
        max_file_count = max(max_file_count, len(list_weight_files(tmp_path / "data")))
    assert max_file_count < 30
    wait_until(lambda: list_versions(api) == [head, head - 1, head - 2, kept])
    assert export_vectors(api, version=kept) == as_kept
    assert get_word_count(api, "w1", version=head - 2) == get_word_count(api, "w1") - 2
    read_error(request_word(api, "w1", version=head - 3), 404, "unknown_version")
    read_error(
        api.post(f"{MODEL_PATH}/rollback", json={"version": head - 3}), 404, "unknown_version"
    )


def test_background_rehearsal_versions_are_retired_first(make_api):
    api = make_api(rehearsal_delay=0, keep_versions=5, history_bytes=0)
    create_model(api, rehearsal=True, epochs=3)
    updates = [post_documents(api, *generate_texts(0, 100))["version"]]
    for seed in range(3):
        updates.append(post_documents(api, *generate_texts(seed, 2))["version"])
        wait_until(lambda: get_model(api)["rehearsal_owed"] == 0)
    assert get_model(api)["version"] == 7
    wait_until(lambda: list_versions(api) == [7, *reversed(updates)])


def test_previous_version_is_served_during_retrain(make_api, monkeypatch):
    api = make_api()
    create_model(api)
    post_documents(api, *generate_texts(0))
    before, learn, resume = export_vectors(api), Model.run_update, threading.Event()

    def learn_when_resumed(self, progress):
        progress(0.5)
        resume.wait(60)
        return learn(self, progress)

    monkeypatch.setattr(Model, "run_update", learn_when_resumed)
    task = read_json(api.post(f"{MODEL_PATH}/retrain", json={"vector_size": 12}), 202)
    wait_until(lambda: read_json(api.get(f"/tasks/{task['id']}"))["progress"] == 0.5)
    assert read_json(api.get(f"/tasks/{task['id']}"))["status"] == "running"
    assert export_vectors(api) == before
    resume.set()
    post_documents(api, "heron w1")
    assert (
        len(read_json(request_word(api, "heron"))["vector"])
        == get_model(api)["settings"]["vector_size"]
        == 12
    )

    run_task(api, "rollback", version=1)
    post_documents(api, "stork w1")
    assert (
        len(read_json(request_word(api, "stork"))["vector"])
        == get_model(api)["settings"]["vector_size"]
        == 8
    )


def test_retrain_starts_from_imported_vectors(api):
    assert_succeeded(api.post(f"{MODEL_PATH}/import?wait=true", content="2 2\nelm 1 0\noak 0 1\n"))
    post_documents(api, *["elm fern"] * 5)
    run_task(api, "retrain")
    assert get_word_count(api, "oak") and get_word_count(api, "fern") == 5
    task = read_json(api.post(f"{MODEL_PATH}/retrain?wait=true", json={"vector_size": 5}))
    assert "vector_size is fixed" in task["error"]["message"]
    post_documents(api, "fern elm")
    assert get_word_count(api, "fern") == 6 and len(list_texts(api)) == 6


def test_vocabulary_table_matches_the_head(api, tmp_path, database_url):
    def read_table():
        return dict(
            execute_sql(tmp_path / "data", database_url, "SELECT word, count FROM vocabulary")
        )

    create_model(api)
    many = {f"w{n}": 1 for n in range(2500)}
    post_documents(api, " ".join(many), {"id": "a", "tokens": ["nul\0", "w1"]})
    wait_until(lambda: read_table() == many | {"nul\ufffd": 1, "w1": 2})
    delete_documents(api, id="a")
    wait_until(lambda: read_table() == many)
    post_documents(api, "heron")
    wait_until(lambda: read_table() == many | {"heron": 1})
    run_task(api, "rollback", version=2)
    wait_until(lambda: read_table() == many)
