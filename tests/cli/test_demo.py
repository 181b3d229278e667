"""The demo's corpus and startup errors. tests/test_install.py runs the complete demo."""

import subprocess
import sys

from wordgraft.service.cli.docstrings import docstrings


def test_docstrings_are_extracted_without_importing_modules(tmp_path):
    (tmp_path / "module.py").write_text(
        '"""Title\n=====\n\n>>> example()\n"""\nraise SystemExit("imported")\n'
        'class Otter:\n    def swim(self):\n        "Swims   home."\n'
    )
    (tmp_path / "broken.py").write_text('"""Unread."""\ndef (')
    assert docstrings(tmp_path) == ["Title", "Swims home."]


def test_demo_exits_without_posting_if_the_port_is_in_use(service, tmp_path):
    port = str(service.base_url.port)
    command = [sys.executable, "-m", "wordgraft.service.cli", "demo", "--port", port]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert process.returncode == 1 and "--port" in process.stderr
    assert service.get("/models/demo").status_code == 404
