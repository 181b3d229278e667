"""Posting, listing and deleting documents."""

import gzip
import json

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    assert_succeeded,
    begin_upload,
    create_model,
    list_documents,
    list_texts,
    post_documents,
    read_error,
    read_json,
    request_word,
    send_body,
    wait_until,
)

LINES = ["otters swim home", "a café by the fjord", "ferns grow"]
TEXT_BODY = "\n".join(LINES)
JSON_BODY = json.dumps({"documents": LINES}, ensure_ascii=False)
NDJSON_BODY = "\n".join(json.dumps({"text": line}) for line in LINES)
FORM_CONTENT_TYPE = "application/x-www-form-urlencoded"

EQUIVALENT_BODIES = [
    (TEXT_BODY, "text/plain"),
    ("\ufeff" + TEXT_BODY.replace("\n", "\r\n\r\n") + "\r\n \r\n", "text/plain; charset=UTF-8"),
    (TEXT_BODY.replace("\n", "\r"), "Text/Plain"),
    (TEXT_BODY.encode("cp1252"), "text/plain; charset=windows-1252"),
    (TEXT_BODY.encode("utf-16"), 'text/plain; charset="utf-16"'),
    (gzip.compress(TEXT_BODY.encode()), "text/plain"),
    (gzip.compress(TEXT_BODY.encode()[:24]) + gzip.compress(TEXT_BODY.encode()[24:]), "text/plain"),
    (JSON_BODY, "application/json"),
    ("\ufeff" + JSON_BODY, "application/json"),
    (JSON_BODY, FORM_CONTENT_TYPE),
    ("\ufeff\r\n " + JSON_BODY, FORM_CONTENT_TYPE),
    (gzip.compress(JSON_BODY.encode()), "application/json"),
    (NDJSON_BODY, "application/x-ndjson"),
    ("\ufeff" + NDJSON_BODY.replace("\n", "\r\n\r\n"), "application/jsonl"),
]

# (body, content type, expected substring of the error message)
INVALID_BODIES = [
    (TEXT_BODY.encode("cp1252"), "text/plain", "Line 2 is not valid UTF-8"),
    (TEXT_BODY.encode("utf-16"), "text/plain", "charset="),
    ("otters".encode("utf-16-le"), "text/plain", "UTF-16"),
    (b"\x81", "text/plain; charset=windows-1252", "not valid cp1252"),
    (gzip.compress(TEXT_BODY.encode())[:-5], "text/plain", "gzip"),
    (NDJSON_BODY + '\n{"text": ', "application/x-ndjson", "Line 4"),
    ('{"txt": "a"}', "application/x-ndjson", "Did you mean 'text'?"),
    ("", "application/json", '{"documents": [...]}'),
    ('["a"]', "application/json", '{"documents": [...]}'),
    ('{"documents": ["a", 1]}', "application/json", "documents[1]"),
    ('{"documents": ["\\ud800"]}', "application/json", "JSON"),
    ('{"documents": [{"id": "a"}]}', "application/json", "`text` or `tokens`"),
    ('{"documents": [{"text": "a", "tokens": []}]}', "application/json", "`text` or `tokens`"),
    ('{"documents": [{"text": "a", "times": []}]}', "application/json", "`times`"),
    ('{"documents": [{"tokens": ["a"], "times": [NaN]}]}', "application/json", "JSON"),
    ('{"documents": [{"tokens": ["a"], "times": [1, 2]}]}', "application/json", "2 times"),
    ('{"documents": [{"tokens": [""]}]}', "application/json", "empty"),
    ('{"documents": [{"tokens": ["%s"]}]}' % ("a" * 1001), "application/json", "1000"),
    ('{"documents": [{"text": "a", "id": "%s"}]}' % ("é" * 300), "application/json", "512"),
    ('{"documents": [{"text": "a", "date": "01/02/2024"}]}', "application/json", "2024-05-17"),
    ('{"documents": [{"text": "a", "date": "0001-01-01T00+05"}]}', "application/json", "date"),
    ('{"documents": ' + "[" * 100_000, "application/json", "documents[0]"),
]


def test_equivalent_bodies_store_identical_documents(api):
    create_model(api)
    for body, content_type in EQUIVALENT_BODIES:
        task = assert_succeeded(send_body(api, body, content_type))
        assert list_texts(api, task=task["id"]) == LINES, (body, content_type)
    task = assert_succeeded(
        send_body(api, gzip.compress(TEXT_BODY.encode()), content_encoding="gzip")
    )
    assert list_texts(api, task=task["id"]) == LINES
    assert read_json(request_word(api, "café"))["count"] == len(EQUIVALENT_BODIES) + 1


def test_invalid_body_is_rejected_without_side_effects(api):
    for body, content_type, expected_text in INVALID_BODIES:
        message = read_error(send_body(api, body, content_type), 400, "invalid_input")
        assert expected_text in message, body
    for content_type in (FORM_CONTENT_TYPE, "", "text/csv", "multipart/form-data; boundary=x"):
        message = read_error(send_body(api, TEXT_BODY, content_type), 415, "unsupported_media_type")
        assert "--data-binary" in message
    read_error(send_body(api, TEXT_BODY, content_encoding="br"), 415, "unsupported_media_type")
    read_error(send_body(api, TEXT_BODY, content_encoding="gzip"), 400, "invalid_input")
    assert read_json(api.get("/models"))["results"] == read_json(api.get("/tasks"))["results"] == []


def test_async_post_returns_202_and_is_trained(api):
    task = read_json(send_body(api, "otters swim home\n" * 5, wait=False), 202)
    assert (task["model"], task["kind"], task["documents"]) == ("news", "update", 5)
    task = assert_succeeded(api.get(f"/tasks/{task['id']}?wait=true"))
    assert (task["progress"], task["error"]) == (1, None)
    assert read_json(request_word(api, "otters", version=task["version"]))["count"] == 5
    assert read_json(api.get(MODEL_PATH))["settings"]["min_count"] == 5


def test_large_body_is_stored_atomically(api):
    create_model(api, epochs=1)
    lines = [f"line{index % 50} {'x' * 40} {' ' * 2000} café\n".encode() for index in range(3000)]
    message = read_error(send_body(api, iter([*lines, b"\xff"])), 400, "invalid_input")
    assert "Line 3001" in message
    assert list_documents(api) == []
    assert assert_succeeded(send_body(api, iter(lines)))["documents"] == 3000
    assert read_json(request_word(api, "café"))["count"] == 3000


def test_aborted_upload_stores_no_documents(api):
    create_model(api)
    with begin_upload(api, 10_000_000) as connection:
        connection.sendall(b"dropped words\n" * 500_000)
    wait_until(lambda: 'status="400"' in api.get("/metrics").text)
    post_documents(api, "kept words")
    assert list_texts(api) == ["kept words"]
    assert read_json(request_word(api, "words"))["count"] == 1


def test_post_with_id_is_idempotent_and_replaces_document(api):
    create_model(api)
    post_documents(api, {"id": 7, "text": "otters swim"})
    post_documents(api, {"id": "7", "text": "otters swim"})
    assert read_json(request_word(api, "otters"))["count"] == 1
    post_documents(api, {"id": "7", "text": "ferns grow"})
    assert list_texts(api) == ["ferns grow"]
    read_error(request_word(api, "otters"), 404, "unknown_word")


@pytest.fixture
def labeled_api(api):
    create_model(api)
    post_documents(
        api,
        {"id": "a", "text": "alder\0ash", "labels": ["tree"], "date": "2020-01-01"},
        {"id": "b/&?", "tokens": ["C++", "50%"], "labels": ["code", "old"], "date": "2021-01-01"},
        {"id": "c", "text": "cedar cypress", "labels": ["tree", "old"]},
    )
    return api


def list_ids(api, **filters):
    return [document["id"] for document in list_documents(api, **filters)]


def test_document_list_is_filtered_and_paginated(labeled_api):
    first, second, _ = list_documents(labeled_api)
    assert (first["text"], first["date"]) == ("alder\0ash", "2020-01-01T00:00:00Z")
    assert (second["tokens"], sorted(second["labels"])) == (["C++", "50%"], ["code", "old"])
    assert "text" not in second
    assert list_ids(labeled_api, id=["c", "b/&?"]) == ["b/&?", "c"]
    assert list_ids(labeled_api, label="tree") == ["a", "c"]
    assert list_ids(labeled_api, label="old", before="2022-01-01") == ["b/&?"]
    page = read_json(labeled_api.get(f"{MODEL_PATH}/documents?offset=1&limit=1"))
    assert page == {"results": [second], "offset": 1, "limit": 1, "total": 3}


def test_deletion_requires_valid_filter(labeled_api):
    for query in ("", "purge=true", "label=tree&befor=2021-01-01", "before=soon", "id=%00"):
        read_error(labeled_api.delete(f"{MODEL_PATH}/documents?{query}"), 400, "invalid_input")
    assert len(list_documents(labeled_api)) == 3


def test_deletion_removes_words_from_newest_version(labeled_api):
    task = assert_succeeded(labeled_api.delete(f"{MODEL_PATH}/documents?label=old&wait=true"))
    assert task["documents"] == 2
    assert list_ids(labeled_api) == ["a"]
    read_error(request_word(labeled_api, "cedar"), 404, "unknown_word")
    read_json(request_word(labeled_api, "cedar", version=1))


def test_purge_deletes_versions_trained_on_document(labeled_api):
    task = assert_succeeded(labeled_api.delete(f"{MODEL_PATH}/documents?id=c&purge=true&wait=true"))
    assert task["kind"] == "purge"
    read_error(request_word(labeled_api, "cedar"), 404, "unknown_word")
    read_error(request_word(labeled_api, "cedar", version=1), 404, "unknown_version")
    read_json(request_word(labeled_api, "alder"))
