"""The entry point of every benchmark: parses its options and publishes its results."""

import argparse
import json
import platform
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from benchmarks.paths import DATA_DIRECTORY, RESULTS_DIRECTORY
from benchmarks.tables import Measurement, format_markdown, replace_docs_section
from wordgraft.core.runtime.codegen import CPU_FEATURES
from wordgraft.core.runtime.threads import get_cpu_count

_SIMD_EXTENSIONS = {"+avx512f": "AVX-512", "+avx2": "AVX2"}  # widest first


def run_benchmark(
    measure: Callable[[Path, bool], list[Measurement]],
    plot: Callable[[list[Measurement]], None] | None = None,
) -> None:
    """Print the measurements and, unless --quick is given, save them and update the docs.

    Args:
        measure: Called with the data directory and the value of --quick. The name of its module
            identifies the benchmark.
        plot: Writes the benchmark's plot to the docs.
    """
    module = sys.modules[measure.__module__]
    name = Path(str(module.__file__)).stem
    parser = argparse.ArgumentParser(f"python -m benchmarks.{name}", description=module.__doc__)
    parser.add_argument("--data", type=Path, default=DATA_DIRECTORY, help="the corpus directory")
    parser.add_argument(
        "--quick", action="store_true", help="use small inputs and do not update the docs"
    )
    options = parser.parse_args()

    measurements = measure(options.data, options.quick)
    markdown = format_markdown(measurements)
    print(markdown, flush=True)
    if options.quick:
        return
    RESULTS_DIRECTORY.mkdir(exist_ok=True)
    records = [asdict(measurement) for measurement in measurements]
    (RESULTS_DIRECTORY / f"{name}.json").write_text(json.dumps(records, indent=2, default=float))
    replace_docs_section(name, f"{markdown}\n`benchmarks.{name}` on {_describe_cpu()}.\n")
    if plot:
        plot(measurements)


def _describe_cpu() -> str:
    cpuinfo_path = Path("/proc/cpuinfo")
    lines = cpuinfo_path.read_text().splitlines() if cpuinfo_path.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    extensions = (name for feature, name in _SIMD_EXTENSIONS.items() if feature in CPU_FEATURES)
    simd = next(extensions, "no AVX2")
    return f"{next(names, platform.machine())} with {simd}, {get_cpu_count()} cores"
