"""Checks allocations against the memory that is available to this process."""

import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from ..errors import OutOfMemory

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
# By the controller's name in the membership file: its limit file, and the key in memory.stat of
# the memory that the kernel cannot reclaim. The unnamed controller is cgroup v2.
_CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def check_available_memory(required_bytes: int) -> None:
    """Raise OutOfMemory if `required_bytes` exceeds the host, cgroup or rlimit headroom."""
    available_bytes = max(min(_iterate_available_bytes()), 0)
    if required_bytes > available_bytes:
        raise OutOfMemory(
            f"The task needs at least {required_bytes / 1e6:,.0f} MB more memory, and "
            f"{available_bytes / 1e6:,.0f} MB is available. Raise the server's memory limit, or "
            "retrain with a lower vector_size or bucket or a higher min_count; then retry."
        )


def _iterate_available_bytes() -> Iterator[int]:
    yield psutil.virtual_memory().available
    if sys.platform == "linux":
        usage = psutil.Process().memory_info()
        for kind, used in ((resource.RLIMIT_AS, usage.vms), (resource.RLIMIT_DATA, usage.data)):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield limit - used
        yield from _iterate_cgroup_available_bytes()


def _iterate_cgroup_available_bytes() -> Iterator[int]:
    for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_name, usage_key = _CGROUP_FILES[controller]
        group = Path(path.lstrip("/"))
        # A parent's limit applies too, and a container may see only its own group, at the root.
        for directory in (_CGROUP_ROOT / controller / each for each in (group, *group.parents)):
            limit_file = directory / limit_name
            if limit_file.exists() and (limit := limit_file.read_text().strip()) != "max":
                statistics = (directory / "memory.stat").read_text().split()
                yield int(limit) - int(statistics[statistics.index(usage_key) + 1])
