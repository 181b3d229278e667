"""Request helpers and assertions that the service tests share."""

import re
import socket
import time
from contextlib import contextmanager

MODEL_PATH = "/models/news"
TEXT = "otters swim home\nferns grow slowly\notters eat fish near ferns\n"


def read_json(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def read_error(response, status, code):
    """Assert that `response` is an error with `status` and `code`, and return its message."""
    body = read_json(response, status)
    assert body.keys() == {"error"} and body["error"].keys() == {"code", "message"}
    assert body["error"]["code"] == code, body
    return body["error"]["message"]


def assert_succeeded(response):
    task = read_json(response)
    assert task["status"] == "succeeded", task
    return task


def create_model(api, **settings):
    """Create a small model without rehearsal, so that only requests create versions."""
    defaults = {"min_count": 1, "vector_size": 8, "rehearsal": False}
    return read_json(api.put(MODEL_PATH, json=defaults | settings), 201)


def send_body(api, body, content_type="text/plain", wait=True, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["content-type"] = content_type
    return api.post(f"{MODEL_PATH}/documents", params={"wait": wait}, content=body, headers=headers)


def post_documents(api, *documents):
    return assert_succeeded(
        api.post(f"{MODEL_PATH}/documents?wait=true", json={"documents": documents})
    )


def list_documents(api, **filters):
    response = api.get(f"{MODEL_PATH}/documents", params={"limit": 1000} | filters)
    return read_json(response)["results"]


def list_texts(api, **filters):
    return [document["text"] for document in list_documents(api, **filters)]


def request_word(api, text, **params):
    return api.get(f"{MODEL_PATH}/word", params={"word": text} | params)


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} seconds"
        time.sleep(0.01)
    return result


def list_operations(api):
    """List (method, path, operation) for the OpenAPI schema, with path parameters filled in."""
    return [
        (method.upper(), re.sub(r"{\w+}", "1", path.replace("{name}", "news")), operation)
        for path, operations in read_json(api.get("/openapi.json"))["paths"].items()
        for method, operation in operations.items()
    ]


def open_socket(api):
    connection = socket.create_connection(("127.0.0.1", api.base_url.port), timeout=30)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection


@contextmanager
def begin_upload(api, length, path=f"{MODEL_PATH}/documents", extra_headers=""):
    """Yield a socket that has sent the headers of a POST, but not its body."""
    with open_socket(api) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{extra_headers}"
            f"Content-Type: text/plain\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        yield connection


def read_raw_response(connection):
    return b"".join(iter(lambda: connection.recv(65536), b"")).decode()
