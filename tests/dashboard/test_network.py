"""Dropped, hung and throttled requests, and a reverse proxy."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.helpers import (
    REQUEST_TIMEOUT_MS,
    HeldRequest,
    expect_mapped_word,
    get_view,
    search_word,
    teach_text,
    trigger_poll,
)
from tests.nginx import DOCUMENTED_DIRECTIVES, run_nginx


@pytest.fixture
def page(open_page, topics):
    page = open_page("model=topics&word=elm&a=otter&b=elm&c=heron")
    expect_mapped_word(page, "elm")
    return page


def test_hung_search_times_out_and_can_be_resubmitted(page):
    status = page.locator("#search-status")
    hung = HeldRequest(page, "**/map?*")
    search_word(page, "otter")
    hung.wait_for_route()
    expect(status).to_have_text("Loading…")
    expect(page.locator("#search-results")).to_have_attribute("aria-busy", "true")
    page.clock.fast_forward(REQUEST_TIMEOUT_MS)
    expect(status).to_have_text("The request timed out after 10 s.")
    page.get_by_role("button", name="Search").click()
    expect_mapped_word(page, "otter")


@pytest.mark.parametrize(
    ("pattern", "result_selector"),
    [
        ("**/map?*", "#map svg"),
        ("**/analogy?*", "#analogy-results li"),
        ("**/versions", "#timeline li"),
        ("**/tree?*", "#tree svg"),
    ],
)
def test_dropped_query_can_be_retried(page, pattern, result_selector):
    expect(page.locator(result_selector).first).to_be_visible()
    page.route(pattern, lambda route: route.abort(), times=1)
    page.reload()
    expect(page.locator(".error:not(:empty)")).to_have_text("The connection to the service failed.")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(result_selector).first).to_be_visible()
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)


def test_polling_resumes_after_hung_poll_and_reloads_failed_panels(page):
    page.route("**/map?*", lambda route: route.fulfill(status=502, body="<html>"), times=1)
    search_word(page, "otter")
    expect(page.locator("#search-status")).to_have_text("The request failed with HTTP 502.")
    hung = HeldRequest(page, "**/models")
    trigger_poll(page)
    hung.wait_for_route()
    page.clock.fast_forward(REQUEST_TIMEOUT_MS)
    expect(page.locator("#page-status")).to_contain_text("timed out")
    trigger_poll(page)
    expect(page.locator("#page-status")).to_be_empty()
    expect_mapped_word(page, "otter")


@pytest.mark.parametrize("status", [429, 503])
def test_query_is_repeated_after_retry_after_delay(page, status):
    held = HeldRequest(page, "**/map?*")
    search_word(page, "otter")
    route = held.wait_for_route()
    start_ms = page.evaluate("Date.now()")
    route.fulfill(status=status, headers={"Retry-After": "1"})
    expect_mapped_word(page, "otter")
    assert page.evaluate("Date.now()") - start_ms >= 1000


def test_slow_query_is_not_aborted_by_new_version(open_page, create_model):
    model = create_model(["otter heron"])
    page = open_page(f"model={model.name}&word=otter")
    expect_mapped_word(page, "otter")
    slow = HeldRequest(page, "**/map?*")
    search_word(page, "heron")
    route = slow.wait_for_route()
    response = route.fetch()
    model.add(["mink otter"])
    refresh = HeldRequest(page, "**/map?*")
    trigger_poll(page)
    expect(page.locator(".version")).to_have_count(2)
    route.fulfill(response=response)
    expect(page.locator("#search-status")).to_contain_text("“heron” by cosine, in version 1")
    refresh.wait_for_route().continue_()
    expect(page.locator("#search-status")).to_contain_text("in version 2")


# Unlike `location /wordgraft/`, this serves /wordgraft without a redirect to /wordgraft/.
REWRITE_OPTIONS = {
    "prefix": "",
    "directives": (
        *DOCUMENTED_DIRECTIVES,
        "rewrite ^/wordgraft/?(.*)$ /$1 break;",
        "return 404;",
    ),
}


@pytest.mark.parametrize(
    ("nginx_options", "path"),
    [({"directives": ()}, "/"), ({}, ""), (REWRITE_OPTIONS, "/wordgraft")],
    ids=["trailing_slash", "proxy_redirect", "proxy_rewrite"],
)
def test_dashboard_works_under_path_prefix(open_page, client, create_model, nginx_options, path):
    model = create_model(["otter heron"])
    with run_nginx(client.url, **nginx_options) as proxy_url:
        page = open_page(f"model={model.name}&word=otter", url=proxy_url + path)
        teach_text(page, "mink otter")
        expect(page.locator("#task-status")).to_contain_text("1 new word")
        expect(page.locator("#neighbors li")).to_have_count(2)
        expect(page.locator("#tree svg")).to_be_visible()
        expect(page.locator("main")).to_have_css("display", "grid")
        assert get_view(page) == {"model": model.name, "word": "otter"}
        assert page.locator("nav a").evaluate("link => link.pathname") == "/wordgraft/docs"
