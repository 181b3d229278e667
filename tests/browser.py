"""A headless Chromium for Playwright tests."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.shared_data import skip_unless

_EXECUTABLES = "chromium", "chromium-browser", "google-chrome"
_DISABLED_FEATURES = "background-networking", "component-update", "sync", "quic", "gpu"


@contextmanager
def launch_browser():
    """Yield a browser. While it is open, a second browser or asyncio.run fails on this thread."""
    executable = next(filter(None, map(shutil.which, _EXECUTABLES)), None)
    skip_unless(executable, "needs chromium on PATH")
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in _DISABLED_FEATURES)]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)
