"""Compares the generated SGD step with NumPy."""

import itertools
import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest

from wordgraft.core.runtime.codegen import LANES
from wordgraft.core.runtime.memory import get_address
from wordgraft.core.training.backends.cpu.step import MAX_INPUTS, run_sgd_step

ROW_COUNT = 40


@numba.njit
def run_step(
    inputs, input_rates, input_count, outputs, output_rates, labels, logit_offsets, output_count,
    row_bytes, errors, is_linear,
):  # fmt: skip
    run_sgd_step(
        get_address(inputs), get_address(inputs), get_address(input_rates), input_count,
        get_address(outputs), get_address(output_rates), get_address(labels),
        get_address(logit_offsets), output_count, row_bytes, get_address(errors), is_linear,
    )  # fmt: skip


def get_row_addresses(matrix):
    return matrix.ctypes.data + matrix.strides[0] * np.arange(len(matrix))


@pytest.mark.parametrize("is_linear", [False, True])
@pytest.mark.parametrize("width", [16, 48, 112, 304])
def test_step_matches_numpy_for_every_shape(width, is_linear):
    generator = np.random.default_rng(width)
    for n, m in itertools.product(range(1, MAX_INPUTS + 1), (1, 2, 5, 6, 13, 23)):
        x, y = generator.normal(0, 2 / width**0.5, (2, ROW_COUNT, width)).astype("f4")
        x_rates, y_rates, offsets = generator.uniform(0, 0.1, (3, ROW_COUNT)).astype("f4")
        labels = generator.integers(0, 2, ROW_COUNT).astype("f4")
        logits = x[:n] @ y[:m].T + offsets[:m]
        predictions = logits.clip(-1, 1) if is_linear else 1 / (1 + np.exp(-logits))
        expected_errors, expected_x, expected_y = labels[:m] - predictions, x.copy(), y.copy()
        expected_x[:n] += x_rates[:n, None] * (expected_errors @ y[:m])
        expected_y[:m] += y_rates[:m, None] * (expected_errors.T @ x[:n])

        xs, ys, errors = get_row_addresses(x), get_row_addresses(y), np.zeros(500, "f4")
        run_step(xs, x_rates, n, ys, y_rates, labels, offsets, m, 4 * width, errors, is_linear)
        np.testing.assert_allclose(errors[: n * m].reshape(m, n).T, expected_errors, atol=1e-3)
        np.testing.assert_allclose(np.r_[x, y], np.r_[expected_x, expected_y], atol=1e-4)


@pytest.mark.skipif(
    platform.machine() != "x86_64" or LANES == 8, reason="the native target has eight lanes"
)
def test_step_matches_numpy_with_eight_lanes():
    target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    command = [sys.executable, "-m", "pytest", "-q", __file__]
    result = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert "8 passed, 1 skipped" in result.stdout, result.stdout
