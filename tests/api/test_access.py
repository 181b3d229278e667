"""Bearer keys, and the Host and Origin checks that apply without a key."""

import re

import pytest

from tests.api.helpers import (
    MODEL_PATH,
    begin_upload,
    create_model,
    post_documents,
    read_error,
    read_json,
    read_raw_response,
    request_word,
)

PUBLIC_ROUTES = {"GET /health", "GET /ready"}
# A new route fails the first test unless it is listed here or requires the admin key.
READER_ROUTES = re.compile(
    r"GET /metrics|GET /models|POST /v1/embeddings|GET /models/\{name\}(?!/documents).*"
    r"|POST /models/\{name\}/(predict|search|odd-one-out|sentences|text-similarity)"
)


def build_auth_header(key):
    return {"Authorization": f"Bearer {key}"}


def iterate_routes(api):
    for path, operations in read_json(api.get("/openapi.json"))["paths"].items():
        for method in map(str.upper, operations):
            yield f"{method} {path}", method, re.sub(r"\{\w+\}", "1", path)


@pytest.fixture
def secured_api(make_api):
    return make_api(admin_key="admin-secret", read_key="read-secret")


def test_every_route_enforces_its_role(secured_api):
    secured_api.headers.clear()
    for route, method, url in iterate_routes(secured_api):
        if route in PUBLIC_ROUTES:
            read_json(secured_api.request(method, url))
            continue
        anonymous_response = secured_api.request(method, url)
        read_error(anonymous_response, 401, "missing_key")
        assert anonymous_response.headers["www-authenticate"] == "Bearer"
        read_error(
            secured_api.request(method, url, headers=build_auth_header("admin-secre")),
            401,
            "invalid_key",
        )
        reader_response = secured_api.request(method, url, headers=build_auth_header("read-secret"))
        assert (reader_response.status_code not in (401, 403)) == bool(
            READER_ROUTES.fullmatch(route)
        ), route
        admin_response = secured_api.request(method, url, headers=build_auth_header("admin-secret"))
        assert admin_response.status_code not in (401, 403), route


def test_malformed_authorization_headers_are_rejected(secured_api):
    for header, code in [
        (b"Bearer", "missing_key"),
        (b"admin-secret", "missing_key"),
        (b"Basic admin-secret", "missing_key"),
        (b"Bearer \xff\xfe", "invalid_key"),
    ]:
        read_error(secured_api.get("/models", headers={"Authorization": header}), 401, code)
    read_json(secured_api.get("/models", headers={"Authorization": "bearer  admin-secret"}))


def test_missing_key_is_rejected_before_body_is_read(secured_api):
    for path in (f"{MODEL_PATH}/documents", f"{MODEL_PATH}/retrain", f"{MODEL_PATH}/import"):
        with begin_upload(secured_api, 1000, path) as connection:
            assert read_raw_response(connection).startswith("HTTP/1.1 401")


def test_writes_are_rejected_when_only_read_key_is_configured(make_api):
    api = make_api(read_key="read-secret")
    read_error(api.put(MODEL_PATH), 401, "missing_key")
    read_error(api.put(MODEL_PATH, headers=build_auth_header("read-secret")), 403, "forbidden")


def test_read_key_responses_omit_words_below_min_count(secured_api):
    create_model(secured_api, min_count=3)
    post_documents(secured_api, "otters swim " * 3, "zygote zygote")
    assert "seen 2 times, needs 3" in read_error(
        request_word(secured_api, "zygote"), 404, "unknown_word"
    )
    secured_api.headers.update(build_auth_header("read-secret"))
    rare_message, unseen_message = (
        read_error(request_word(secured_api, w), 404, "unknown_word") for w in ("zygote", "zygoty")
    )
    assert rare_message == unseen_message.replace("zygoty", "zygote")
    for path in ("versions", "vocabulary", "tree", "export?format=word2vec"):
        response = secured_api.get(f"{MODEL_PATH}/{path}")
        assert response.status_code == 200 and "zygote" not in response.text, path


def test_cross_origin_requests_are_rejected_without_key(make_api):
    api = make_api()
    for _, method, url in iterate_routes(api):
        for headers in ({"Origin": "https://shop.example"}, {"Host": "shop.example"}):
            read_error(api.request(method, url, headers=headers), 403, "foreign_origin")
    assert read_json(api.get("/models"))["total"] == 0


def test_only_loopback_host_and_same_origin_are_accepted_without_key(make_api):
    api = make_api()
    for host in ("localhost", "LOCALHOST:9", "127.0.0.1:8000", "[::1]:8000"):
        read_json(api.get("/models", headers={"Host": host, "Origin": f"http://{host}"}))
    for host in ("localhost.shop.example", "127.0.0.1.shop.example", "0.0.0.0", "[", "", b"\xff"):
        read_error(api.get("/models", headers={"Host": host}), 403, "foreign_origin")
    for origin in ("null", "", "http://127.0.0.1:1", "http://localhost"):
        read_error(api.get("/models", headers={"Origin": origin}), 403, "foreign_origin")


def test_any_host_and_origin_are_accepted_with_key(secured_api):
    read_json(
        secured_api.get(
            "/models", headers={"Host": "vectors.example", "Origin": "https://app.example"}
        )
    )
