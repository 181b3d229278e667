"""Models, versions, task records and model-level tasks."""

import gzip
import io
import zipfile

from tests.api.helpers import (
    MODEL_PATH,
    TEXT,
    assert_succeeded,
    create_model,
    list_texts,
    post_documents,
    read_error,
    read_json,
    request_word,
    send_body,
)


def test_model_is_created_listed_and_deleted(api):
    model = create_model(api, architecture="cbow")
    assert (model["name"], model["version"], model["settings"]["window"]) == ("news", 0, 5)
    assert (
        read_json(api.put(MODEL_PATH, json=model["settings"]))
        == model
        == read_json(api.get(MODEL_PATH))
    )
    read_error(api.put(MODEL_PATH, json={"vector_size": 9}), 409, "model_exists")
    assert_succeeded(send_body(api, TEXT))
    [model] = read_json(api.get("/models"))["results"]
    counts = [model[name] for name in ("version", "words", "tokens", "documents")]
    assert counts == [1, 9, 11, 3]
    assert api.delete(MODEL_PATH).status_code == 204
    for response in (
        api.get(MODEL_PATH),
        api.delete(MODEL_PATH),
        request_word(api, "otters"),
        api.post(f"{MODEL_PATH}/rehearse"),
    ):
        read_error(response, 404, "unknown_model")


def test_settings_are_parsed_as_json_regardless_of_content_type(make_api):
    api = make_api()
    form_headers = {"Content-Type": "application/x-www-form-urlencoded"}
    model = read_json(api.put(MODEL_PATH, content='{"window": 3}', headers=form_headers), 201)
    assert model["settings"]["window"] == 3
    assert read_json(api.put("/models/plain"), 201)["settings"]["window"] == 5
    assert "JSON" in read_error(
        api.put(MODEL_PATH, content="window=3", headers=form_headers), 400, "invalid_input"
    )


def test_invalid_settings_are_named_in_error_message(make_api):
    api = make_api()
    for body, expected_text in [
        ('{"size": 10}', "Did you mean 'vector_size'?"),
        ('{"vector_size": 1000000}', "vector_size"),
        ('{"vector_size": "10"}', "vector_size"),
        ('{"architecture": "glove", "objective": "nce"}', "takes no objective"),
        ('{"architecture": []}', "architecture"),
        ('{"sample": NaN}', "JSON"),
        ('{"sample": 1e999}', "finite"),
        ('{"\\ud800": 1}', "JSON"),
        (b'{"\xff": 1}', "UTF-8"),
        ("[]", "body"),
    ]:
        message = read_error(api.put(MODEL_PATH, content=body), 400, "invalid_input")
        assert expected_text in message, body
    assert read_json(api.get("/models"))["total"] == 0


def test_invalid_model_names_are_rejected_and_create_no_files(make_api, tmp_path):
    api = make_api()
    initial_paths = sorted(tmp_path.rglob("*"))
    for name in ("%2E%2E", ".hidden", "a%00", "a%0A", "a%5Cb", "a%20b", "é", "a" * 65):
        read_error(api.put(f"/models/{name}"), 400, "invalid_input")
        read_error(
            api.post(f"/models/{name}/documents", json={"documents": []}), 400, "invalid_input"
        )
    read_error(api.put("/models/..%2F..%2Fescaped"), 404, "not_found")
    assert sorted(tmp_path.rglob("*")) == initial_paths


def test_missing_resources_return_error_responses(api):
    create_model(api)
    read_error(api.get("/nowhere"), 404, "not_found")
    read_error(api.delete("/tasks"), 405, "method_not_allowed")
    read_error(api.get("/tasks/12"), 404, "unknown_task")
    read_error(api.get(f"/tasks/{10**30}"), 400, "invalid_input")
    read_error(api.get(f"{MODEL_PATH}/versions/3"), 404, "unknown_version")
    read_error(api.patch(f"{MODEL_PATH}/versions/3", json={"keep": True}), 404, "unknown_version")
    read_error(api.post(f"{MODEL_PATH}/rollback", json={"version": 3}), 404, "unknown_version")
    read_error(api.post(f"{MODEL_PATH}/rollback"), 400, "invalid_input")
    read_error(request_word(api, "otters"), 404, "empty_model")


def test_tasks_are_listed_newest_first(api):
    create_model(api)
    first, second = post_documents(api, "otters swim"), post_documents(api, "ferns grow")
    assert read_json(api.get(f"/tasks/{first['id']}")) == first
    assert read_json(api.get("/tasks?model=news&status=succeeded"))["results"] == [second, first]
    assert read_json(api.get("/tasks?limit=1&offset=1"))["results"] == [first]
    assert read_json(api.get("/tasks?model=other"))["total"] == 0


def test_version_has_training_report_and_keep_flag(api):
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    post_documents(api, "otters dive")
    newest, first = read_json(api.get(f"{MODEL_PATH}/versions"))["results"]
    assert newest == read_json(api.get(f"{MODEL_PATH}/versions/2"))
    expected = {"kind": "update", "parent": 1, "documents": 1, "tokens": 2, "new_words": 1}
    assert newest.items() >= expected.items()
    tree = newest["tree"]
    assert tree["kept"] + tree["added"] + tree["changed"] == tree["nodes"] == 9
    assert newest["trained"]["words"] == 2
    kept_version = read_json(api.patch(f"{MODEL_PATH}/versions/1", json={"keep": True}))
    assert kept_version == first | {"keep": True}


def test_rollback_restores_vectors_and_documents(api):
    create_model(api)
    post_documents(api, "otters swim home")
    original = read_json(request_word(api, "otters"))
    post_documents(api, "otters eat fish")
    task = assert_succeeded(api.post(f"{MODEL_PATH}/rollback?wait=true", json={"version": 1}))
    assert read_json(request_word(api, "otters")) == original | {"version": task["version"]}
    assert list_texts(api) == ["otters swim home"]


def test_rehearse_clears_rehearsal_backlog(make_api):
    api = make_api(rehearsal_delay=3600)
    create_model(api, rehearsal=True, epochs=3)
    assert_succeeded(send_body(api, TEXT * 50))
    post_documents(api, "otters dive deep")
    assert read_json(api.get(MODEL_PATH))["rehearsal_owed"] > 0
    assert_succeeded(api.post(f"{MODEL_PATH}/rehearse?wait=true"))
    assert read_json(api.get(MODEL_PATH))["rehearsal_owed"] == 0


def test_retrain_validates_and_applies_settings(api):
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    for settings in ({"windw": 3}, {"window": 0}, {"self": 1}):
        read_error(api.post(f"{MODEL_PATH}/retrain", json=settings), 400, "invalid_input")
    assert_succeeded(api.post(f"{MODEL_PATH}/retrain?wait=true"))
    assert_succeeded(api.post(f"{MODEL_PATH}/retrain?wait=true", json={"vector_size": 4}))
    assert len(read_json(request_word(api, "otters"))["vector"]) == 4
    assert read_json(api.get(MODEL_PATH))["settings"]["min_count"] == 1


def test_import_requires_valid_file_and_empty_model(api):
    vectors = b"2 2\nelm 1 0\noak 0 1\n"
    read_error(
        api.post(f"{MODEL_PATH}/import", files={"file": vectors}), 415, "unsupported_media_type"
    )
    read_error(api.post(f"{MODEL_PATH}/import?format=xml", content=vectors), 400, "invalid_input")
    task = read_json(
        api.post(f"{MODEL_PATH}/import?wait=true", content=b"2 2\nelm 1 0\noak nan 1\n")
    )
    assert task["status"] == "failed" and "3" in task["error"]["message"]
    assert_succeeded(api.post(f"{MODEL_PATH}/import?wait=true", content=gzip.compress(vectors)))
    assert read_json(request_word(api, "oak"))["vector"] == [0, 1]
    read_error(api.post(f"{MODEL_PATH}/import", content=vectors), 409, "model_not_empty")


def test_backup_is_valid_zip_file_with_documents(api):
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    response = api.get("/backup")
    assert response.headers["content-type"] == "application/zip"
    backup = zipfile.ZipFile(io.BytesIO(response.content))
    assert any(b"ferns grow slowly" in backup.read(name) for name in backup.namelist())
