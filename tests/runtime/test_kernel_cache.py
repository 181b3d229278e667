"""A cached kernel is recompiled when a module that it imports changes."""

import subprocess
import sys

IMPORT_FORMS = {
    "relative": ("from .constants import VALUE", "VALUE"),
    "absolute": ("from sample.constants import VALUE", "VALUE"),
    "submodule": ("from . import constants", "constants.VALUE"),
    "dotted": ("import sample.constants", "sample.constants.VALUE"),
    "lazy": ("lazy from .constants import VALUE\n\nCOPY = VALUE", "COPY"),
    "reexport": ("from .facade import VALUE", "VALUE"),
    "cyclic": ("from .cycle import VALUE", "VALUE"),
    "nested": (
        "def read_value():\n    from .constants import VALUE\n    return VALUE\n\n"
        "COPY = read_value()",
        "COPY",
    ),
    "after_string": (
        'from .constants import VALUE\n\nTEXT = """\n\ndef not_code():\n"""',
        "VALUE",
    ),
}
SCRIPT = f"""
import importlib
for form in {list(IMPORT_FORMS)}:
    function = importlib.import_module("sample." + form).get_constant
    print(form, function(), len(function.stats.cache_hits))
"""


def write_package(directory):
    (directory / "facade").mkdir(parents=True)
    sources = {
        "__init__": "",
        "constants": "VALUE = 1",
        "facade/__init__": "from ..constants import VALUE",
        "cycle": "from .constants import VALUE\nfrom . import cyclic",
    }
    for form, (statement, expression) in IMPORT_FORMS.items():
        sources[form] = (
            f"from wordgraft.core.runtime.jit import kernel\n{statement}\n\n"
            f"@kernel\ndef get_constant():\n    return {expression}"
        )
    for name, source in sources.items():
        (directory / f"{name}.py").write_text(f"{source}\n")


def run_kernels(directory):
    """Return the result and the cache hit count of each form's kernel, in a new process."""
    output = subprocess.check_output([sys.executable, "-Bc", SCRIPT], cwd=directory, text=True)
    records = map(str.split, output.splitlines())
    return {form: (int(value), int(hit_count)) for form, value, hit_count in records}


def test_only_a_change_to_an_imported_module_invalidates_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    write_package(tmp_path / "sample")
    assert run_kernels(tmp_path) == dict.fromkeys(IMPORT_FORMS, (1, 0))
    (tmp_path / "sample/unrelated.py").write_text("VALUE = 3\n")
    assert run_kernels(tmp_path) == dict.fromkeys(IMPORT_FORMS, (1, 1))
    (tmp_path / "sample/constants.py").write_text("VALUE = 2\n")
    assert run_kernels(tmp_path) == dict.fromkeys(IMPORT_FORMS, (2, 0))
