"""Directories that the benchmarks read and write. The tests share the data directory."""

import os
from pathlib import Path

_REPOSITORY = Path(__file__).parents[1]

DATA_DIRECTORY = Path(os.environ.get("WORDGRAFT_TEST_DATA", _REPOSITORY.parent / "shared" / "data"))
DOCS_DIRECTORY = _REPOSITORY / "docs"
RESULTS_DIRECTORY = _REPOSITORY / "benchmarks" / "results"
