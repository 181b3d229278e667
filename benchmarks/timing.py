"""Measures wall time, CPU time and peak memory. The memory functions require Linux."""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Self


class Stopwatch:
    """A context manager that records its block's wall time and this process's CPU time."""

    seconds: float
    cpu_seconds: float

    def __enter__(self) -> Self:
        self._start_cpu_time, self._start_time = time.process_time(), time.perf_counter()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.seconds = time.perf_counter() - self._start_time
        self.cpu_seconds = time.process_time() - self._start_cpu_time

    @property
    def milliseconds(self) -> float:
        return 1000 * self.seconds


class ResourceMeter(Stopwatch):
    """A Stopwatch that also records the peak resident memory above the level at entry.

    `pid` selects the process whose memory is measured.
    """

    def __init__(self, pid: int | str = "self") -> None:
        self._proc_directory = Path(f"/proc/{pid}")

    def __enter__(self) -> Self:
        (self._proc_directory / "clear_refs").write_text("5")  # resets VmHWM to VmRSS
        self._initial_megabytes = self._read_status_megabytes("VmRSS")
        return super().__enter__()

    def __exit__(self, *exception_info: object) -> None:
        super().__exit__(*exception_info)
        self.peak_megabytes = self.read_peak_megabytes()

    def read_peak_megabytes(self) -> float:
        """Return the peak so far. After the block, use `peak_megabytes`."""
        return self._read_status_megabytes("VmHWM") - self._initial_megabytes

    def _read_status_megabytes(self, field: str) -> float:
        lines = (self._proc_directory / "status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure_seconds(function: Callable[..., object], /, *arguments: Any, **options: Any) -> float:
    """Return the wall time of one call of `function`."""
    with Stopwatch() as stopwatch:
        function(*arguments, **options)
    return stopwatch.seconds


def measure_median_seconds(function: Callable[[], object], repeat_count: int) -> float:
    """Return the median wall time of `repeat_count` calls of `function`."""
    return statistics.median(measure_seconds(function) for _ in range(repeat_count))


def measure_min_seconds(function: Callable[[], object], repeat_count: int) -> float:
    """Return the minimum wall time of `repeat_count` calls of `function`."""
    return min(measure_seconds(function) for _ in range(repeat_count))


def call_in_subprocess[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` in a new interpreter, so that earlier allocations do not affect its peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
