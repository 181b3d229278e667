"""A pytest plugin that sets the xdist worker count and compiles the kernels once."""

import subprocess
import sys

import pytest

from tests.selection import has_path_arguments

_WARMUP_FUNCTIONS = "warm_up_training", "warm_up_queries"
_COMPILER_PROCESSES = pytest.StashKey[list[subprocess.Popen]]()


def pytest_xdist_auto_num_workers(config):
    """Run tests selected by path in one process. None means xdist's default, one per core."""
    return 0 if has_path_arguments(config) else None


def pytest_xdist_setupnodes(config):
    """Fill the on-disk kernel cache while the workers collect, so that they only load it."""
    scripts = [f"from wordgraft.core import warmup; warmup.{name}()" for name in _WARMUP_FUNCTIONS]
    processes = [subprocess.Popen([sys.executable, "-c", script]) for script in scripts]
    config.stash[_COMPILER_PROCESSES] = processes
    for process in processes:
        config.add_cleanup(process.kill)


def pytest_xdist_node_collection_finished(node):
    """Delay scheduling until the kernels are compiled."""
    for process in node.config.stash[_COMPILER_PROCESSES]:
        if process.wait():
            pytest.exit(f"Kernel compilation exited with code {process.returncode}: {process.args}")
