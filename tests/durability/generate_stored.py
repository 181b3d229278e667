"""`python -m tests.durability.generate_stored NAME` stores data that all releases must open.

Run it once for each release that changes a format, and leave the earlier ones as they are.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    create_model,
    list_documents,
    post_documents,
    read_json,
    request_word,
)
from tests.scheduling.helpers import delete_documents, generate_texts, list_versions, run_task
from tests.servers import run_app

STORED = Path(__file__).parent / "stored"


def read_stable_results(api):
    """Return only the results that a later release must not change."""
    return {
        "documents": [[row["id"], row["labels"], row.get("text")] for row in list_documents(api)],
        "imported": read_json(api.get("/models/imported/word?word=elm"))["vector"],
        "versions": [
            [reply["version"], reply["count"], reply["vector"]]
            for reply in (
                read_json(request_word(api, "w1", version=version))
                for version in list_versions(api)
            )
        ],
    }


def make_models(directory):
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        data = Path(temporary_directory)
        with run_app(data, rehearsal_delay=1000) as api:
            assert_succeeded(
                api.post("/models/imported/import?wait=true", content="elm 1 0\noak 0 1\n")
            )
            create_model(api, vector_size=4, rehearsal=True, epochs=2)
            post_documents(
                api,
                *generate_texts(0, 20, words=40),
                {"id": "a", "text": "heron w1", "labels": ["bird"]},
            )
            post_documents(api, {"id": "b", "tokens": ["stork", "w1"]})
            post_documents(api, "crane w1")
            run_task(api, "rollback", version=2)
            delete_documents(api, id="b")
            read_json(api.patch(f"{MODEL_PATH}/versions/1", json={"keep": True}))
            (directory / "answers.json").write_text(json.dumps(read_stable_results(api)) + "\n")
            (directory / "backup.zip").write_bytes(api.get("/backup").content)
        shutil.rmtree(data / "cache")
        shutil.make_archive(str(directory / "data"), "zip", data)


def make_history(directory):
    """Store a backup with every kind of document history, and the documents of each version."""
    with tempfile.TemporaryDirectory() as data, run_app(Path(data)) as api:
        create_model(api, vector_size=2)
        documents = {}
        for operation in (
            lambda: post_documents(
                api, _create_document("a", "elm"), _create_document("b", "oak"), "moss"
            ),
            lambda: post_documents(api, _create_document("a", "ash"), _create_document("b", "oak")),
            lambda: delete_documents(api, id="b"),
            lambda: run_task(api, "rollback", version=2),
            lambda: post_documents(
                api, _create_document("b", "fir"), {"id": "zanzibar", "text": "yew"}
            ),
            lambda: delete_documents(api, id="zanzibar", purge=True),
            lambda: post_documents(
                api, _create_document("a", "spam"), {"text": "fern", "labels": ["elm"]}
            ),
        ):
            version = operation()["version"]
            documents[version] = list_documents(api)
        assert read_json(api.post("/models/broken/import?wait=true", content="2 2\nelm 1"))["error"]
        expected = {version: documents[version] for version in list_versions(api)}
        (directory / "history.json").write_text(json.dumps(expected) + "\n")
        (directory / "history.zip").write_bytes(api.get("/backup").content)


def _create_document(id, text):
    return {"id": id, "text": text, "labels": [text], "date": f"202{ord(id) - 97}-01-01"}


if __name__ == "__main__":
    make_models(STORED / sys.argv[1])
    make_history(STORED / sys.argv[1])
