"""The dashboard's static files and their response headers. The page uses the public API only."""

import base64
import hashlib
import re
from pathlib import Path

ASSET_DIRECTORY = Path(__file__).parent / "assets"
PAGE_HTML = (ASSET_DIRECTORY / "index.html").read_text("utf-8")


def _hash_inline_script(html: str) -> str:
    """Return the Content-Security-Policy source that allows the one inline script in `html`."""
    (script,) = re.findall(r"<script>(.*?)</script>", html, re.DOTALL)
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


HEADERS = {
    # With Trusted Types, the browser rejects any string that a script assigns as markup.
    "Content-Security-Policy": "default-src 'self'; "
    f"script-src 'self' {_hash_inline_script(PAGE_HTML)}; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
