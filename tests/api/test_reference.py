"""The interactive reference at /docs, and the examples that it prefills."""

import pytest
from playwright.sync_api import expect

from tests.api.helpers import assert_succeeded, list_operations, read_json
from tests.browser import launch_browser
from tests.nginx import run_nginx


def list_examples(api):
    """List (method, path, body) for each JSON example: settings, then documents, then the rest."""
    components = read_json(api.get("/openapi.json"))["components"]["schemas"]
    examples = []
    for method, path, operation in list_operations(api):
        if media := operation.get("requestBody", {}).get("content", {}).get("application/json"):
            schema = components.get(media["schema"].get("$ref", "").split("/")[-1], media["schema"])
            examples.append((method, path, media.get("example") or schema["examples"][0]))
    return sorted(examples, key=lambda item: (item[0] != "PUT", "documents" not in item[2]))


def send_examples(api, examples):
    for method, path, body in examples:
        response = api.request(method, path, json=body)
        assert response.is_success, (path, response.text)
        if response.status_code == 202:
            assert_succeeded(api.get(f"/tasks/{response.json()['id']}?wait=true"))


def test_every_example_succeeds_on_the_example_documents(make_api):
    api = make_api()
    examples = list_examples(api)
    assert len(examples) >= 12
    send_examples(api, examples)


@pytest.mark.parametrize("page_path", ["docs", "docs/"])
def test_try_it_out_succeeds_as_prefilled_under_prefix(make_api, page_path):
    api = make_api()
    send_examples(api, list_examples(api)[:2])
    with run_nginx(api.base_url) as url, launch_browser() as browser, browser.new_page() as page:
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(f"{url}/{page_path}")
        expect(page.locator(".opblock-post").first).to_be_visible()
        for operation_id in "search", "predict_from_body", "embeddings":
            block = page.locator(f".opblock-post[id$='-{operation_id}']")
            block.locator(".opblock-summary-control").click()
            block.get_by_role("button", name="Try it out").click()
            with page.expect_response(
                lambda response: response.request.method == "POST"
            ) as response_info:
                block.get_by_role("button", name="Execute").click()
            assert response_info.value.status == 200, response_info.value.text()
    assert all(item.startswith((f"{url}/", "data:")) for item in requested_urls)
