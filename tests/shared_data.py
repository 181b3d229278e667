"""Optional test prerequisites: corpora, evaluation sets, gensim and external programs."""

import os
from importlib.util import find_spec

import pytest
lazy import gensim.models

from benchmarks.paths import DATA_DIRECTORY


def skip_unless(condition, reason):
    """Skip the test if `condition` is false. In CI, fail instead, since every test must run."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def import_gensim_models():
    """Return the module `gensim.models`, or skip the test if gensim is not installed."""
    skip_unless(find_spec("gensim"), "needs gensim; run tests/install-gensim")
    return gensim.models


def get_data_file(relative_path):
    """Return `relative_path` resolved in the data directory, or skip the test if it is missing."""
    path = DATA_DIRECTORY / relative_path
    skip_unless(path.exists(), f"needs {path}; set WORDGRAFT_TEST_DATA to the data directory")
    return path
