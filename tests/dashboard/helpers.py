"""Constants and page actions for the dashboard's tests."""

from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
LONG_WORD = "long" * 200
SETTINGS = {"min_count": 1, "vector_size": 16, "sample": 0, "rehearsal": False}
POLL_INTERVAL_MS = 3000
REQUEST_TIMEOUT_MS = 10_000


def get_view(page):
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).fragment))


def search_word(page, word):
    page.get_by_role("combobox", name="Word").fill(word)
    page.keyboard.press("Enter")


def solve_analogy(page, *terms):
    for name, term in zip("abc", terms, strict=True):
        page.locator(f"#analogy [name={name}]").fill(term)
    page.keyboard.press("Enter")


def teach_text(page, text):
    page.get_by_label("Text to learn").fill(text)
    page.get_by_role("button", name="Learn").click()


def select_model(page, name):
    page.locator("#model").select_option(name)


def trigger_poll(page):
    page.clock.fast_forward(POLL_INTERVAL_MS)


def expect_mapped_word(page, word):
    expect(page.locator("#map .query-word title")).to_have_text(word)


class HeldRequest:
    """Intercepts the next request that matches `pattern`, and leaves it pending."""

    def __init__(self, page, pattern):
        self._page, self._routes = page, []
        page.route(pattern, lambda route: self._routes.append(route), times=1)

    def wait_for_route(self):
        for _ in range(1500):
            if self._routes:
                return self._routes[0]
            self._page.wait_for_timeout(20)
        raise AssertionError("No request matched the pattern within 30 s.")
