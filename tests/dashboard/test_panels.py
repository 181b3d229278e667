"""What the panels display, and access by keyboard, on a phone and with keys."""

import re

import pytest
from playwright.sync_api import expect

from tests.dashboard.helpers import LONG_WORD, MARKUP, expect_mapped_word, search_word
from tests.topics import ANIMALS, TREES, generate_topic_lines

pytestmark = pytest.mark.usefixtures("topics")


def match_any(words):
    return re.compile(f"^({'|'.join(words)})$")


def tab_to_element(page, selector):
    for _ in range(80):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {selector}")


def test_search_shows_neighbors_and_map(open_page, topics):
    page = open_page("model=topics", "read")
    search_word(page, "Elm")
    expected = [result.word for result in topics.neighbors("elm", 13).results]
    expect(page.locator("#neighbors button")).to_have_text(expected)
    expect_mapped_word(page, "elm")
    expect(page.locator("#map circle")).to_have_count(21)

    page.locator("#neighbors button").first.click()
    expect_mapped_word(page, expected[0])
    page.go_back()
    expect_mapped_word(page, "elm")

    search_word(page, "ottter")
    expect(page.locator("#search-status")).to_contain_text("Did you mean 'otter'")
    expect(page.locator("#neighbors li, #map svg, .retry:visible")).to_have_count(0)


def test_user_text_is_never_parsed_as_html(open_page, client):
    page = open_page("model=topics", "read")
    for word in "a&b#c", MARKUP:
        page.locator("#timeline").get_by_role("button", name=word).click()
        expect_mapped_word(page, word)
    search_word(page, f"{MARKUP}!")
    expect(page.locator("#search-status")).to_contain_text(f"Did you mean '{MARKUP}'")
    search_word(page, "otter")
    expect(page.locator("#map title", has_text=MARKUP)).to_have_count(1)
    expect(page.locator("main img")).to_have_count(0)
    headers = page.request.get(client.url).headers
    assert "require-trusted-types-for 'script'" in headers["content-security-policy"]
    assert page.request.get(f"{client.url}/assets/..%2Froutes.py").status == 404


def test_key_is_validated_stored_and_cleared(open_page):
    page = open_page("model=topics&word=elm", "wröng")
    expect(page.locator("#key-status")).to_contain_text("neither")
    page.locator("#key").fill("read")
    page.keyboard.press("Enter")
    expect_mapped_word(page, "elm")
    page.reload()
    expect_mapped_word(page, "elm")
    page.get_by_role("button", name="Forget key").click()
    expect(page.locator("#key")).to_be_focused()


def test_every_panel_is_operable_by_keyboard(open_page, create_model):
    page = open_page(f"model={create_model(generate_topic_lines()).name}")
    expect(page.locator("#word")).to_be_focused()
    page.keyboard.type("otter\n")
    expect_mapped_word(page, "otter")
    tab_to_element(page, "#neighbors button")
    page.keyboard.press("Enter")
    expect_mapped_word(page, match_any(ANIMALS[1:]))
    expect(page.locator("#neighbors:focus-within")).to_have_count(1)

    for name, text in {"a": "otter", "b": "elm", "c": "heron\n"}.items():
        tab_to_element(page, f"#analogy [name={name}]")
        page.keyboard.type(text)
    expect(page.locator("#analogy-results button").first).to_have_text(match_any(TREES))

    tab_to_element(page, "#text")
    page.keyboard.type("otter mink heron")
    tab_to_element(page, "#learn")
    page.keyboard.press("Enter")
    expect(page.locator("#task-status")).to_contain_text("3 tokens and 1 new word")
    expect(page.locator("#timeline .new button").first).to_have_text("mink")
    tab_to_element(page, ".version[value='1']")
    page.keyboard.press("Space")
    expect(page.locator("#change-title")).to_contain_text("version 1")
    tab_to_element(page, "#pin")
    page.keyboard.press("Enter")
    expect(page.locator("#unpin")).to_be_focused()


def test_layout_fits_phone_viewport(open_page):
    phone = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
    page = open_page(f"model=topics&word={LONG_WORD}&version=2", **phone)
    page.get_by_role("button", name="New model").tap()
    for selector in "#map svg", "#tree svg", "#create-form":
        expect(page.locator(selector)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#timeline").get_by_role("button", name=MARKUP).tap()
    expect_mapped_word(page, MARKUP)
    expect(page.locator("#word")).to_be_in_viewport()


def test_time_aware_model_shows_attention_instead_of_teach(open_page, create_model):
    events = [
        {"tokens": line.split(), "times": [*range(0, 480, 60)]} for line in generate_topic_lines()
    ]
    model = create_model(events, architecture="time-aware", time_scope=3)
    page = open_page(f"model={model.name}&word=elm")
    labels = [re.compile(f"{weight:.1%}") for weight in model.attention("elm").weights]
    expect(page.locator("#attention rect title")).to_have_text(labels)
    expect(page.locator("#teach-panel")).to_be_hidden()
