"""Runs every benchmark in its own process, and forwards the command-line arguments to each."""

import os
import subprocess
import sys

BENCHMARK_NAMES = """
    training shapes neighbors http_load files command_line documents scaling hardware
    quality new_meanings unlearning small_corpora paper imports
    family log_bilinear subwords glove sequences soak
""".split()  # noqa: SIM905

# These variables pin OpenBLAS to an old CPU, which would slow the baselines.
EXCLUDED_VARIABLES = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"

environment = {name: value for name, value in os.environ.items() if name not in EXCLUDED_VARIABLES}
for benchmark_name in BENCHMARK_NAMES:
    print(f"## {benchmark_name}", flush=True)
    command = [sys.executable, "-m", f"benchmarks.{benchmark_name}", *sys.argv[1:]]
    subprocess.run(command, env=environment, check=True)
