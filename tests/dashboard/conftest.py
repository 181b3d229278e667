"""Chromium and a running service, shared by the tests of this package."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.browser import launch_browser
from tests.dashboard.helpers import LONG_WORD, MARKUP, SETTINGS
from tests.servers import run_app
from tests.topics import generate_topic_lines
from wordgraft.service.client import Client

_model_numbers = itertools.count(1)


# Not session scope: Playwright's event loop would break asyncio.run in later tests.
@pytest.fixture(scope="package")
def browser():
    with launch_browser() as chromium:
        yield chromium


@pytest.fixture(scope="package")
def client(tmp_path_factory):
    keys = {"admin_key": "admin", "read_key": "read"}
    with (
        run_app(tmp_path_factory.mktemp("dashboard"), **keys) as api,
        Client(str(api.base_url), "admin") as client,
    ):
        yield client


@pytest.fixture(scope="package")
def topics(client):
    """A model that no test modifies. Its version 2 adds words that need escaping."""
    model = client.model("topics")
    model.create(**SETTINGS)
    model.add(generate_topic_lines())
    model.add([["otter", MARKUP, "heron", LONG_WORD, "a&b#c"]] * 3)
    return model


@pytest.fixture
def create_model(client):
    """Return a factory of models. Each one's name sorts before those of all existing models."""

    def create(documents=(), **settings):
        model = client.model(f"m{999 - next(_model_numbers)}")
        model.create(**SETTINGS | settings)
        if documents:
            model.add(documents)
        return model

    return create


@pytest.fixture
def open_page(browser, client):
    """Return a function that opens the dashboard at `fragment` and enters `key`.

    A script error, a dialog or a request to another origin fails the test.
    """
    pages, errors = [], []

    def open_dashboard(fragment="", key="admin", url=client.url, **page_options):
        page = browser.new_page(**page_options)
        pages.append(page)
        origin = "/".join(url.split("/")[:3]) + "/"
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(origin) or errors.append(sent.url))
        page.on("console", lambda message: _is_error(message) and errors.append(message.text))
        page.clock.install()
        page.goto(f"{url}#{fragment}" if fragment else url, wait_until="commit")
        if key:
            expect(page.locator("#key")).to_be_focused()
            page.keyboard.type(f"{key}\n")
        return page

    yield open_dashboard
    for page in pages:
        page.close()
    assert errors == []


def _is_error(message):
    return message.type == "error" and not message.text.startswith("Failed to load resource")
