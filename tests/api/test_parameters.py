"""No route silently ignores a query parameter, a body or a field."""

from collections import defaultdict

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    TEXT,
    assert_succeeded,
    create_model,
    list_operations,
    list_texts,
    read_error,
    read_json,
    send_body,
)
from tests.servers import run_app


@pytest.fixture(scope="module")
def news_api(tmp_path_factory):
    with run_app(tmp_path_factory.mktemp("parameters")) as api:
        create_model(api)
        assert_succeeded(send_body(api, TEXT))
        yield api
        assert read_json(api.get("/tasks"))["total"] == 1


def get_error_message(response):
    return read_error(response, 400, "invalid_input")


def list_query_parameters(operation):
    return [item for item in operation.get("parameters", []) if item["in"] == "query"]


def test_every_route_rejects_unknown_parameters_and_suggests_the_nearest(news_api):
    for method, path, operation in list_operations(news_api):
        for name in "unknown", "name":
            message = get_error_message(news_api.request(method, path, params={name: 1}))
            assert f"Unknown query parameter {name!r}" in message
        for parameter in list_query_parameters(operation):
            response = news_api.request(method, path, params={parameter["name"] + "x": 1})
            assert f"Did you mean {parameter['name']!r}?" in get_error_message(response)


def test_every_scalar_parameter_rejects_conflicting_values(news_api):
    for method, path, operation in list_operations(news_api):
        for parameter in list_query_parameters(operation):
            if "'array'" not in str(parameter["schema"]):
                response = news_api.request(method, path, params={parameter["name"]: [1, 2]})
                assert "received '1' and '2'" in get_error_message(response)
    assert "`to`" in get_error_message(
        news_api.get(f"{MODEL_PATH}/drift?word=eat&from=1&to=1&version=2")
    )


def test_list_parameters_and_equal_values_may_repeat(news_api):
    response = news_api.get(f"{MODEL_PATH}/neighbors?word=otters&k=5&k=5&allow=eat&allow=fish")
    assert {result["word"] for result in read_json(response)["results"]} == {"eat", "fish"}


def test_every_route_without_a_body_rejects_one(news_api):
    for method, path, operation in list_operations(news_api):
        if "requestBody" not in operation:
            for body in b'{"label": "spam"}', iter([b"label=spam"]):
                response = news_api.request(method, path, content=body)
                assert "takes no request body" in get_error_message(response)
    assert len(list_texts(news_api)) == 3


@pytest.mark.parametrize("body", [b"{}", b"null", iter([b""])])
def test_empty_json_is_treated_as_no_body(news_api, body):
    assert read_json(news_api.request("GET", MODEL_PATH, content=body))["name"] == "news"


@pytest.mark.parametrize(
    ("path", "body", "expected_name"),
    [
        (f"{MODEL_PATH}/search", {"querys": []}, "queries"),
        (f"{MODEL_PATH}/search", {"queries": [{"postive": ["eat"]}]}, "positive"),
        (
            f"{MODEL_PATH}/search",
            {"queries": [{"positive": [{"word": "eat", "wieght": 2}]}]},
            "weight",
        ),
        (f"{MODEL_PATH}/predict", {"txt": "otters"}, "text"),
        (f"{MODEL_PATH}/retrain", {"windw": 3}, "window"),
        (f"{MODEL_PATH}/rollback", {"verison": 1}, "version"),
        (f"{MODEL_PATH}/documents", {"document": []}, "documents"),
        (f"{MODEL_PATH}/documents", {"documents": [{"text": "eat", "label": "spam"}]}, "labels"),
        ("/v1/embeddings", {"model": "news", "input": "eat", "verison": 1}, "version"),
    ],
)
def test_unknown_body_fields_get_a_suggestion(news_api, path, body, expected_name):
    assert f"Did you mean {expected_name!r}?" in get_error_message(news_api.post(path, json=body))


def test_pages_and_static_files_accept_any_query(news_api):
    for path in "/", "/assets/main.js", "/docs", "/docs/static/swagger-ui.css", "/openapi.json":
        assert news_api.get(path, params={"model": "news", "v": [1, 2]}).status_code == 200


def test_405_lists_every_allowed_method(news_api):
    expected_methods = defaultdict(set, {"/docs/static/swagger-ui.css": {"GET", "HEAD"}})
    for method, path, _ in list_operations(news_api):
        expected_methods[path] |= {"GET", "HEAD"} if method == "GET" else {method}
    for path, methods in expected_methods.items():
        response = news_api.options(path)
        read_error(response, 405, "method_not_allowed")
        assert set(response.headers["allow"].split(", ")) == methods


def test_trailing_slash_is_served_without_redirect_but_deletes_nothing(news_api):
    read_error(news_api.delete(f"{MODEL_PATH}/"), 404, "not_found")
    assert read_json(news_api.get("/models/"))["total"] == 1


@pytest.mark.parametrize("number", [2**31 + 3, 2**63 - 1])
def test_ids_versions_and_offsets_are_64_bit(api, number):
    create_model(api)
    assert_succeeded(send_body(api, TEXT))
    read_error(api.get(f"/tasks/{number}"), 404, "unknown_task")
    for response in (
        api.get(f"{MODEL_PATH}/versions/{number}"),
        api.get(f"{MODEL_PATH}/word?word=eat&version={number}"),
        api.post(f"{MODEL_PATH}/predict", json={"text": "eat", "version": number}),
        api.post(f"{MODEL_PATH}/rollback", json={"version": number}),
    ):
        read_error(response, 404, "unknown_version")
    for path in (
        "/models",
        "/tasks",
        f"{MODEL_PATH}/versions",
        f"{MODEL_PATH}/documents",
        f"{MODEL_PATH}/vocabulary",
    ):
        assert read_json(api.get(path, params={"offset": number}))["results"] == []
    assert list_texts(api, task=number) == []
    assert read_json(api.get(f"{MODEL_PATH}/neighbors?word=eat&restrict_vocab={number}"))["results"]
    assert api.get(f"{MODEL_PATH}/export?format=synonyms&limit={number}").status_code == 200
    read_error(api.get(f"/tasks/{2**63}"), 400, "invalid_input")
