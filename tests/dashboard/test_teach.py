"""Posting text, following its task, and creating a model."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.helpers import (
    REQUEST_TIMEOUT_MS,
    SETTINGS,
    HeldRequest,
    expect_mapped_word,
    get_view,
    search_word,
    select_model,
    teach_text,
    trigger_poll,
)
from tests.topics import generate_topic_lines

pytestmark = pytest.mark.usefixtures("topics")


@pytest.fixture
def model(create_model):
    return create_model(["otter heron"])


@pytest.fixture
def page(open_page, model):
    page = open_page(f"model={model.name}&word=otter")
    expect_mapped_word(page, "otter")
    return page


def mock_task(page, **fields):
    """Override `fields` in every polled task. Updating the returned dict changes the override."""

    def fulfill_poll(route):
        route.fulfill(json=route.fetch().json() | fields)

    page.route("**/tasks/*", fulfill_poll)
    return fields


def test_basket_items_are_posted_verbatim(open_page, create_model):
    model = create_model(window="document")
    page = open_page(f"model={model.name}")
    teach_text(page, '85123A SKU-77X\n\n  "Soy Sauce"\t12" SKU-77X ')
    expect(page.locator("#task-status")).to_contain_text("5 tokens and 4 new words")
    assert [list(document.tokens) for document in model.documents().results] == [
        ["85123A", "SKU-77X"],
        ["Soy Sauce", '12"', "SKU-77X"],
    ]
    search_word(page, "85123A")
    expect_mapped_word(page, "85123A")


def test_write_controls_are_hidden_for_read_key(open_page):
    page = open_page("model=topics&word=elm", "read")
    expect_mapped_word(page, "elm")
    expect(page.locator("#teach-panel")).to_be_hidden()
    expect(page.locator("#new-model")).to_be_hidden()


def test_finished_task_does_not_switch_model(page, model):
    held = HeldRequest(page, "**/tasks/*")
    teach_text(page, "mink otter")
    poll = held.wait_for_route()
    select_model(page, "topics")
    expect(page.locator("#task-status")).to_be_empty()
    with page.expect_response(f"**/models/{model.name}/versions/2"):
        poll.continue_()
    with page.expect_response("**/models"):
        trigger_poll(page)
    assert get_view(page) == {"model": "topics"}
    expect(page.locator("#task-status")).to_be_empty()
    page.go_back()
    expect(page.locator("#task-status")).to_contain_text("Version 2 learned 2 tokens")


@pytest.mark.parametrize("is_recreated", [False, True])
def test_text_is_not_posted_to_deleted_model(page, model, client, is_recreated):
    page.route("**/models", lambda route: None)  # keeps the catalog stale
    model.drop()
    if is_recreated:
        model.create(**SETTINGS)
    teach_text(page, "mink otter")
    expect(page.locator("#task-status")).to_contain_text("was deleted")
    expect(page.get_by_label("Text to learn")).to_have_value("mink otter")
    versions = [info.version for info in client.models() if info.name == model.name]
    assert versions == ([0] if is_recreated else [])


def test_task_polling_resumes_after_dropped_and_hung_polls(page):
    status = page.locator("#task-status")
    hung = HeldRequest(page, "**/tasks/*")
    page.route("**/tasks/*", lambda route: route.abort(), times=1)
    teach_text(page, "mink otter")
    hung.wait_for_route()
    expect(status).to_contain_text("The text is stored. Reconnecting")
    page.clock.fast_forward(REQUEST_TIMEOUT_MS)
    expect(status).to_contain_text("Version 2 learned 2 tokens")


def test_dropped_report_request_still_reports_success(page):
    page.route("**/versions/2", lambda route: route.abort())
    teach_text(page, "mink otter")
    expect(page.locator("#task-status")).to_have_text("Version 2 learned the text.")


def test_hung_post_ignores_second_submit_and_times_out(page, model):
    hung = HeldRequest(page, "**/documents")
    teach_text(page, "mink otter")
    hung.wait_for_route()
    page.keyboard.press("Enter")
    expect(page.locator("#task-status")).to_have_text("Sending…")
    page.clock.fast_forward(REQUEST_TIMEOUT_MS + 100)
    expect(page.locator("#task-status")).to_contain_text("timed out")
    page.keyboard.press("Enter")
    expect(page.locator("#task-status")).to_contain_text("Version 2 learned 2 tokens")
    assert model.info().documents == 2


def test_retry_after_lost_response_stores_text_once(page, model):
    page.route("**/documents", lambda route: (route.fetch(), route.abort()), times=1)
    teach_text(page, "mink otter\nmink heron")
    expect(page.locator("#task-status")).to_contain_text("Press Learn to retry")
    page.get_by_role("button", name="Learn").click()
    expect(page.locator("#task-status")).to_contain_text("learned")
    assert model.info().documents == 3

    # Once the post is acknowledged, the same text is a new post.
    teach_text(page, "mink otter\nmink heron")
    expect(page.locator("#task-status")).to_contain_text("4 tokens and 0 new words")
    assert model.info().documents == 5


@pytest.mark.parametrize(
    ("final_status", "expected"),
    [("canceled", r"^Task \d+ was canceled\.$"), ("failed", r"^Task \d+ failed\. No memory\.$")],
)
def test_queued_task_with_error_is_polled_until_final_status(page, final_status, expected):
    task = mock_task(page, status="queued", error={"code": "retrying", "message": "No memory."})
    teach_text(page, "mink otter")
    expect(page.locator("#task-status:not(.error)")).to_contain_text("is queued. No memory.")
    task["status"] = final_status
    expect(page.locator("#task-status.error")).to_have_text(re.compile(expected))
    expect(page.locator("#progress")).to_be_hidden()


def test_create_form_rejects_existing_name_and_selects_new_model(page, model):
    page.get_by_role("button", name="New model").click()
    page.keyboard.type("topics\n")
    expect(page.locator("#create-status")).to_contain_text("already exists")
    assert get_view(page)["model"] == model.name
    page.get_by_label("Name").fill("notes")
    page.keyboard.press("Enter")
    expect(page.locator("#teach-target")).to_have_text("notes")
    expect(page.get_by_label("Text to learn")).to_be_focused()
    assert get_view(page) == {"model": "notes"}


def test_first_model_is_created_explicitly_without_key(open_page, make_api):
    api = make_api()
    page = open_page(url=str(api.base_url), key=None)
    expect(page.locator("#page-status")).to_have_text("There is no model yet.")
    expect(page.locator("#teach-panel")).to_be_hidden()
    page.get_by_role("button", name="Create").click()
    teach_text(page, "\n".join(generate_topic_lines(count=100)))
    expect(page.locator("#map svg")).to_be_visible()
    assert api.get("/models/default").json()["documents"] == 100
