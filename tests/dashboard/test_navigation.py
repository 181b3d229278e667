"""The URL holds the view, only the user switches the model, and no panel mixes models."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.helpers import (
    SETTINGS,
    HeldRequest,
    expect_mapped_word,
    get_view,
    select_model,
    solve_analogy,
    teach_text,
    trigger_poll,
)

pytestmark = pytest.mark.usefixtures("topics")

MODEL_DATA = (
    "#neighbors li, #map svg, #analogy-results li, #timeline li, #legend li, #tree svg, "
    "#completions option"
)
FULL_VIEW = "model=topics&word=elm&a=otter&b=elm&c=heron"


def expect_full_view(page):
    expect_mapped_word(page, "elm")
    expect(page.locator("#analogy-results li")).to_have_count(5)
    expect(page.locator("#tree svg")).to_be_visible()


def test_default_model_stays_selected_when_another_is_created(open_page, create_model):
    displayed = create_model(["otter heron"])
    page = open_page("word=otter")
    expect_mapped_word(page, "otter")
    assert get_view(page) == {"model": displayed.name, "word": "otter"}
    other = create_model()
    trigger_poll(page)
    expect(page.locator("#model option").first).to_have_text(other.name)
    teach_text(page, "mink otter")
    expect(page.locator("#task-status")).to_contain_text("Version 2 learned")
    assert (displayed.info().documents, other.info().documents) == (2, 0)


def test_untrained_model_shows_no_data_of_previous_model(open_page, create_model):
    untrained = create_model()
    page = open_page(FULL_VIEW)
    expect_full_view(page)
    page.locator("#word").fill("ot")
    expect(page.locator("#completions option")).to_have_count(1)
    select_model(page, untrained.name)
    expect(page.locator("#page-status")).to_contain_text("has no words yet")
    expect(page.locator(MODEL_DATA)).to_have_count(0)
    expect(page.locator("main h2:visible")).to_have_text(["Teach"])
    assert get_view(page) == {"model": untrained.name}

    page.go_back()
    expect_full_view(page)
    expect(page.locator("#model")).to_have_value("topics")
    page.go_forward()
    expect(page.locator("#teach-target")).to_have_text(untrained.name)


def test_panels_are_empty_while_next_model_loads(open_page, create_model):
    other = create_model(["quartz slate"])
    page = open_page(FULL_VIEW)
    expect_full_view(page)
    page.route(f"**/models/{other.name}/**", lambda route: None)
    select_model(page, other.name)
    expect(page.locator("#search-status, #timeline-status")).to_have_text(["Loading…"] * 2)
    assert page.locator(MODEL_DATA).count() == 0


@pytest.mark.parametrize("route", ["map?*", "analogy?*", "versions", "tree?*"])
def test_model_switch_aborts_pending_request(open_page, create_model, route):
    other = create_model(["quartz slate"])
    page = open_page(f"model={other.name}")
    held = HeldRequest(page, f"**/models/topics/{route}")
    expect_mapped_word(page, "slate")
    page.evaluate("fragment => { location.hash = fragment }", FULL_VIEW)
    pending = held.wait_for_route().request
    with page.expect_event("requestfailed", lambda request: request == pending, timeout=5000):
        select_model(page, other.name)
    expect(page.locator("#neighbors button")).to_have_text(["quartz"])
    expect(page.locator("#legend .added")).to_have_text("1 added")
    expect(page.locator("#analogy-results li, .error:not(:empty)")).to_have_count(0)


def test_missing_model_is_not_replaced_by_another(open_page):
    page = open_page("model=topcis")
    expect(page.locator("#page-status")).to_have_text("There is no model “topcis”.")
    expect(page.locator("main")).to_be_hidden()
    assert get_view(page) == {"model": "topcis"}
    select_model(page, "topics")
    expect(page.locator("#map svg")).to_be_visible()


def test_deleted_model_is_not_replaced_by_another(open_page, create_model):
    model = create_model(["otter heron"])
    page = open_page(f"model={model.name}&word=otter")
    expect_mapped_word(page, "otter")
    model.drop()
    trigger_poll(page)
    expect(page.locator("#page-status")).to_have_text(f"There is no model “{model.name}”.")
    expect(page.locator(f"{MODEL_DATA}, #model-stats div, #teach-panel:visible")).to_have_count(0)
    assert get_view(page) == {"model": model.name, "word": "otter"}


def test_recreated_model_with_same_name_and_version_is_reloaded(open_page, create_model):
    model = create_model(["otter heron"])
    page = open_page(f"model={model.name}&word=otter")
    expect(page.locator("#neighbors button")).to_have_text(["heron"])
    held = HeldRequest(page, "**/models")
    trigger_poll(page)
    poll = held.wait_for_route()
    model.drop()
    model.create(**SETTINGS)
    model.add(["otter quartz"])
    poll.continue_()
    expect(page.locator("#neighbors button")).to_have_text(["quartz"])


def test_model_beyond_first_page_of_catalog_is_found(open_page, create_model):
    create_model()
    page = open_page("model=topics&word=elm")
    expect_mapped_word(page, "elm")
    page.route("**/models", lambda route: route.continue_(url=f"{route.request.url}?limit=1"))
    page.reload()
    expect_mapped_word(page, "elm")


def test_analogy_survives_reload_and_follows_history(open_page):
    page = open_page("model=topics")
    results = page.locator("#analogy-results button")
    solve_analogy(page, "otter", "elm", "a&b#c")
    expect(results).to_have_count(5)
    expected = results.all_text_contents()
    page.reload()
    expect(results).to_have_text(expected)
    expect(page.locator("#analogy [name=c]")).to_have_value("a&b#c")
    page.go_back()
    expect(results).to_have_count(0)
    expect(page.locator("#analogy [name=c]")).to_have_value("")


def test_new_version_keeps_typed_text(open_page, create_model):
    model = create_model(["otter heron"])
    page = open_page(f"model={model.name}&word=otter")
    page.locator("#word").fill("her")
    page.locator("#analogy [name=a]").fill("ott")
    model.add(["mink otter"])
    trigger_poll(page)
    expect(page.locator("#search-status")).to_contain_text("in version 2")
    expect(page.locator("#word")).to_have_value("her")
    expect(page.locator("#analogy [name=a]")).to_have_value("ott")
