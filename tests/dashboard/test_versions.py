"""The timeline and the pinned version."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.helpers import (
    expect_mapped_word,
    get_view,
    search_word,
    solve_analogy,
    teach_text,
)

pytestmark = pytest.mark.usefixtures("topics")


def expect_selected_version(page, version):
    expect(page.locator(".version[aria-current=true]")).to_have_attribute("value", str(version))
    expect(page.locator("#change-title")).to_have_text(f"What version {version} changed")


def test_selection_and_pin_survive_reload_and_follow_history(open_page):
    page = open_page("model=topics&word=elm", "read")
    expect(page.locator("#legend .added")).to_have_text("3 added")
    expect(page.locator("#tree circle.added").first).to_be_visible()
    page.get_by_role("button", name="Version 1 · update").click()
    page.reload()
    expect(page.locator("#legend .added")).to_have_text("17 added")

    page.get_by_role("button", name="Ask this version").click()
    page.reload()
    expect_selected_version(page, 1)
    expect(page.locator("#search-status")).to_contain_text("in version 1")
    page.get_by_role("button", name="Version 2 · update").click()
    expect_selected_version(page, 2)
    expect(page.get_by_role("button", name="pinned")).to_have_attribute("value", "1")
    page.go_back()
    expect_selected_version(page, 1)

    page.get_by_role("button", name="Back to the newest").click()
    expect_selected_version(page, 2)
    expect(page.locator("#search-status")).to_contain_text("in version 2")


def test_pinned_version_beyond_first_page_is_listed(open_page):
    page = open_page("model=topics&word=elm&version=1")
    expect_mapped_word(page, "elm")
    page.route("**/versions", lambda route: route.continue_(url=f"{route.request.url}?limit=1"))
    page.reload()
    expect_selected_version(page, 1)


def test_missing_pinned_version_highlights_nothing(open_page):
    page = open_page("model=topics&word=elm&version=9")
    expect(page.locator("#search-status.error")).to_contain_text("9")
    expect(page.locator(".version[aria-current=false]")).to_have_count(2)
    page.get_by_role("button", name="Back to the newest").click()
    expect_mapped_word(page, "elm")


def test_unknown_word_hint_depends_on_pinned_version(open_page):
    page = open_page("model=topics&version=1")
    expected = "“a&b#c” is not in the vocabulary of pinned version 1. The newest version has it"
    search_word(page, "a&b#c")
    expect(page.locator("#search-status")).to_contain_text(expected)
    solve_analogy(page, "otter", "a&b#c", "elm")
    expect(page.locator("#analogy-status")).to_contain_text(expected)
    search_word(page, "zzzzzz")
    expect(page.locator("#search-status")).to_contain_text("In the newest version: 'zzzzzz' is not")


def test_post_preserves_pinned_version_and_updates_hint(open_page, create_model):
    model = create_model(["otter heron"])
    page = open_page(f"model={model.name}&word=mink&version=1")
    teach_text(page, "mink otter")
    expect(page.locator("#search-status")).to_contain_text("The newest version has it")
    expect(page.locator("#pin-status")).to_contain_text("The newest is 2")
    assert get_view(page) == {"model": model.name, "word": "mink", "version": "1"}
