"""Decorators that compile functions with Numba and cache the machine code."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs

from .fingerprint import compute_fingerprint
from .numba_compat import (
    INLINE_ONLY_OPTIONS,
    NO_ALLOCATION_OPTIONS,
    NO_C_WRAPPER_OPTIONS,
    override_cache_directory,
)

# `nnan` and `ninf` are omitted, since detecting divergence depends on NaN and infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", **NO_C_WRAPPER_OPTIONS}

# A cast for compiled code, where `int` would preserve an unsigned or narrower type.
to_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def kernel(function: Callable[..., Any], allocates: bool = True) -> Any:
    """Compile `function` on its first call, with an on-disk cache. Calls release the GIL.

    With `allocates=False`, reference counting is disabled and `function` must not allocate.
    """
    options = _OPTIONS if allocates else _OPTIONS | NO_ALLOCATION_OPTIONS
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("wordgraft")
    # Numba invalidates its cache only when the function's own file changes.
    with override_cache_directory(str(Path(root, compute_fingerprint(function.__module__)))):
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # No cache directory is writable.
            return numba.njit(**options)(function)


def inline_kernel(function: Callable[..., Any]) -> Any:
    """Have LLVM inline `function` into the kernels that call it. Python cannot call it.

    `function` must not allocate: reference counting is disabled, since it would cost an atomic
    operation per array argument per call.
    """
    return numba.njit(**INLINE_ONLY_OPTIONS, **_OPTIONS)(function)


def ir_inline_kernel(function: Callable[..., Any]) -> Any:
    """Inline `function` in Numba's IR, so that a large function is compiled once, not twice."""
    return numba.njit(inline="always", **_OPTIONS)(function)
